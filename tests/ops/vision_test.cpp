// What only C++ can see of the transforms. tests/python compares their results with Pillow's.

#ifdef WHIMBREL_VISION

#include <gmock/gmock.h>

#include "support/tensors.h"
#include "whimbrel/whimbrel.h"

namespace whimbrel::test {
namespace {

using testing::HasSubstr;
using namespace vision;

Graph pairs_of_rows() {
  Graph graph;
  const Value input =
      graph.add_input("input", {DType::f32, {Dim::symbol("n"), 3, Dim::symbol("side"), 4}});
  Builder builder(graph, "pairs");
  const Value pairs = builder.constant(Tensor::zeros(DType::f32, {2, 1}));
  graph.add_output("output", builder.add(Add{}, {input, pairs}));
  return graph;
}

TEST(Prepend, TakesAFileAndSettlesTheSymbols) {
  Graph graph = pairs_of_rows();
  const std::vector mean{0.4, 0.5, 0.6};
  graph.prepend("input", {Decode(), Resize(8), CenterCrop(2, 4), ToTensor(), Normalize(mean, {2})});
  ASSERT_EQ(graph.inputs().size(), 1);
  EXPECT_EQ(graph.inputs()[0].name(), "input");
  EXPECT_EQ(to_string(graph.inputs()[0].type()), "u8[input_bytes]");
  EXPECT_EQ(to_string(graph.outputs()[0].value.type()), "f32[1,3,2,4]");
}

TEST(Prepend, AMismatchLeavesTheGraphAsItWas) {
  Graph graph = pairs_of_rows();
  const auto error = [&](const char* input, const char* spec) {
    return error_of([&] { graph.prepend(input, parse_chain(spec)); });
  };
  EXPECT_THAT(error("image", "decode"), HasSubstr("no input \"image\"; the inputs are input"));
  EXPECT_THAT(error("input", "resize 2 5 | to_tensor"), HasSubstr("give f32[3,2,5]"));
  EXPECT_THAT(error("input", "resize 3 4 | to_tensor"), HasSubstr("node \"pairs\""));
  EXPECT_EQ(graph.nodes().size(), 1);
  EXPECT_EQ(to_string(graph.inputs()[0].type()), "f32[n,3,side,4]");
}

}  // namespace
}  // namespace whimbrel::test

#endif
