// What the fuzzers have found, and others of its kind.

#include <gmock/gmock.h>

#include "core/limit_checks.h"
#include "ops/decompose.h"
#include "support/tensors.h"
#include "whimbrel/chain.h"
#include "whimbrel/model.h"
#include "whimbrel/operators.h"
#include "whimbrel/ops/block_matmul.h"
#include "whimbrel/ops/boxes.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/numeric.h"
#include "whimbrel/ops/recurrent.h"
#include "whimbrel/ops/regions.h"
#include "whimbrel/ops/sequence.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel::test {
namespace {

using testing::HasSubstr;

class Extremes : public testing::Test {
 protected:
  Extremes() { set_limit("memory_bytes", MemoryClaim::total() + (16 << 20)); }
  ~Extremes() override { set_limit("memory_bytes", usual_); }

  // Of one operator on an input and constants.
  static std::string refusal_of(const Op& op, const Tensor& input,
                                const std::vector<Tensor>& constants = {},
                                const std::string& backend = "cpu") {
    std::vector<Descriptor> inputs{{Type::of(input)}};
    for (const Tensor& constant : constants) inputs.push_back(Descriptor::of(constant));
    return error_of([&] {
      compile_workload(op, inputs, {.backends = {backend}, .threads = 1}).run({{"input0", input}});
    });
  }

 private:
  int64_t usual_ = limits()["memory_bytes"];
};

Tensor list(const std::vector<int64_t>& numbers) { return Tensor::of(numbers); }

// A QLinearConv with no input, which its importer took for an optional one.
TEST_F(Extremes, AValueThatIsLeftOutHasNoShape) {
  EXPECT_THAT(error_of([] { Value().shape(); }), HasSubstr("is missing"));
}

TEST_F(Extremes, NoTaskIsPlannedForAResultThatCannotFit) {
  EXPECT_THAT(refusal_of(Interpolate{}, random_tensor({2}, 1), {list({int64_t{1} << 33})}),
              HasSubstr("its result f32[8589934592] is past the limit memory_bytes"));
}

TEST_F(Extremes, TablesThatOutgrowTheirTensorsCount) {
  const auto is_refused = HasSubstr("past the limit memory_bytes");
  EXPECT_THAT(refusal_of(Interpolate{.sampling = Sampling::cubic}, random_tensor({2}, 1),
                         {list({1 << 20})}),
              is_refused);
  EXPECT_THAT(refusal_of(Dft{}, random_tensor({1, 1'000'003, 1}, 1), {}, "reference"), is_refused);
#ifdef WHIMBREL_VISION
  const Tensor line = Tensor::zeros(DType::u8, {1, 1 << 16, 1});
  for (const std::string backend : {"cpu", "reference"}) {
    EXPECT_THAT(refusal_of(parse_chain("gaussian_blur 255").at(0), line, {}, backend), is_refused);
  }
#endif
}

TEST_F(Extremes, AnEmptyTensorMayBeVeryLong) {
  const Tensor empty(DType::f32, {int64_t{1} << 36, 0});
  EXPECT_EQ(evaluate(Reduce{.reduction = Reduction::sum}, {empty})[0].number_at(0), 0);
  EXPECT_THAT(refusal_of(SplitToSequence{}, empty), HasSubstr("past the limit memory_bytes"));
}

TEST_F(Extremes, AnEmptyBatchOfInstancesIsNormalised) {
  EXPECT_EQ(refusal_of(InstanceNorm{.layout = Layout::channels_last},
                       Tensor(DType::f32, {0, 2, 2, 3}), {}, "reference"),
            "no error");
}

TEST_F(Extremes, AnActivationCannotDoubleItsWorkWithEachTerm) {
  Recurrence cell;
  for (int i = 0; i < 60; ++i) cell.candidate = cell.candidate + cell.candidate;
  EXPECT_THAT(refusal_of(cell, random_tensor({1, 1, 1}, 1), {random_tensor({1, 1}, 2)}),
              HasSubstr("at most 1000 terms"));
}

TEST_F(Extremes, SizesTimesRatiosOfPriorBoxesAreBounded) {
  const Tensor map = random_tensor({1, 1, 1, 1}, 1);
  EXPECT_THAT(refusal_of(PriorBox{.min_sizes = std::vector(257, 1.0)}, map, {map}),
              HasSubstr("at most 256 sizes"));
}

TEST_F(Extremes, ADeadlineEndsThePoolingOfAHugeBox) {
  const Deadline deadline(std::chrono::milliseconds(50));
  const Tensor box = Tensor::of(std::vector{0.0F, 0.0F, 1.0F, 1.0F}).reshaped({1, 4});
  EXPECT_THAT(refusal_of(RoiPool{.height = 1000, .width = 1000, .samples = 200},
                         random_tensor({1, 1, 2, 2}, 1), {box, list({0})}),
              HasSubstr("deadline"));
}

#ifdef WHIMBREL_AUDIO
TEST_F(Extremes, ADynamicOperatorValidatesOnceTheRankIsKnown) {
  const Model model =
      compile_workload(parse_chain("mix_down").at(0), {{{DType::f32, Shape::unranked()}}});
  EXPECT_THAT(error_of([&] { model.run({{"input0", Tensor::scalar(1.0F)}}); }),
              HasSubstr("expected samples"));
  EXPECT_EQ(model.run({{"input0", random_tensor({2, 5}, 1)}})[0].shape(), Extents{5});
}
#endif

TEST_F(Extremes, WeightsAreValidatedBeforeTheRankOfTheDataIsKnown) {
  const auto refusal = [](const Op& op, const std::vector<Tensor>& constants) {
    std::vector<Descriptor> inputs{{{DType::f32, Shape::unranked()}}};
    for (const Tensor& constant : constants) inputs.push_back(Descriptor::of(constant));
    return error_of([&] { compile_workload(op, inputs); });
  };
  const std::vector blocks{Tensor::zeros(DType::u8, {3, 1, 8}), random_tensor({3, 1}, 1)};
  EXPECT_EQ(refusal(BlockMatMul{.depth = 8}, blocks), "no error");
  EXPECT_THAT(refusal(BlockMatMul{.depth = 1 << 30}, blocks), HasSubstr("are not the blocks"));
  EXPECT_THAT(refusal(Conv{.groups = 0}, {random_tensor({2, 2, 1, 1}, 1)}), HasSubstr("groups"));
}

// An operator checks nothing while a rank is unknown, but may be decomposed all the same.
TEST_F(Extremes, EveryDecompositionCopesWithUnknownRanks) {
  size_t refused = 0;
  for (const Op& op : operators()) {
    for (unsigned scalars = 0; scalars < 16 && op.has_decomposition(); ++scalars) {
      Graph graph;
      std::vector<Value> inputs;
      for (size_t i = 0; i < op.traits().min_inputs; ++i) {
        const Type type{scalars >= 8 ? DType::u8 : DType::f32,
                        i < 3 && (scalars >> i & 1) != 0 ? Shape() : Shape::unranked()};
        inputs.push_back(graph.add_input(std::to_string(i), type));
      }
      Builder builder(graph);
      const auto add_and_decompose = [&] {
        add_decomposition(builder, builder.add_node(op, inputs));
      };
      refused += error_of(add_and_decompose) != "no error" ? 1 : 0;
    }
  }
  EXPECT_GT(refused, 16);
}

}  // namespace
}  // namespace whimbrel::test
