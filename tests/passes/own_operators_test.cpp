// The passes know nothing of a caller's own operators but what their traits say.

#include <algorithm>

#include "passes/simplify_fixture.h"
#include "whimbrel/model.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/validate.h"

namespace whimbrel::test {
namespace {

using OwnOperators = SimplifyTest;

// It has the name of a built-in operator, but another formula.
struct Neg {
  WHIMBREL_OPERATOR(Neg)
  static Expression formula(Element x) { return 1 - x; }
};

struct HalvesOnly {
  WHIMBREL_OPERATOR(HalvesOnly)
  static constexpr Traits traits{};
  static Type infer(const Inputs& in) {
    validate_dtype(in[0], {DType::f16}, "data");
    return in[0];
  }
  static void evaluate(InTensors in, OutTensors out) {
    std::ranges::reverse_copy(in[0].values<Float16>(), out[0].data<Float16>());
  }
};

// It has no inputs, and is too large to be folded.
struct Ones {
  WHIMBREL_OPERATOR(Ones)
  static constexpr Traits traits{.min_inputs = 0};
  static Type infer(const Inputs& /*in*/) { return {DType::f32, {1 << 20}}; }
  static void evaluate(InTensors /*in*/, OutTensors out) {
    std::ranges::fill(out[0].values<float>(), 1.0F);
  }
};

TEST_F(OwnOperators, AreNoDuplicatesOfThoseWithTheirName) {
  const Value x = input({3});
  EXPECT_TRUE(is_left_alone({add(Neg{}, {x}), add(whimbrel::Neg{}, {x})}));
}

TEST_F(OwnOperators, KeepTheirHalves) {
  EXPECT_TRUE(is_left_alone({add(HalvesOnly{}, {input({3}, DType::f16)})}));
}

TEST_F(OwnOperators, NeedNoInputs) {
  graph.add_output("y", add(Add{}, {add(Ones{}, {}), input({})}));
  const Outputs outputs = compile(graph, {.threads = 1}).run({{"in0", Tensor::scalar(2.0F)}});
  EXPECT_EQ(outputs[0].number_at(1000), 3);
}

}  // namespace
}  // namespace whimbrel::test
