// A pointwise convolution with what feeds it, in one launch and in two.

#include "backends/opencl/workloads/chain.h"

#include "backends/opencl/chained_conv.h"
#include "backends/opencl/support.h"
#include "opencl/launching.h"
#include "support/tensors.h"
#include "whimbrel/model.h"

namespace whimbrel::test {
namespace {

struct Link {
  Op op;
  std::vector<Tensor> inputs;
};

Tensor reference(const Link& link) {
  std::vector<Descriptor> descriptors{{Type::of(link.inputs[0])}};
  for (size_t i = 1; i < link.inputs.size(); ++i) {
    descriptors.push_back(Descriptor::of(link.inputs[i]));
  }
  return compile_workload(link.op, descriptors, {.backends = {"reference"}})
      .run({{"input0", link.inputs[0]}})[0];
}

class OpenClChain : public testing::TestWithParam<DType> {
 protected:
  Tensor sample(const Extents& shape) { return random_tensor(shape, ++seed_, -1, 1, GetParam()); }

  // With a bias and an activation.
  Link convolution(Conv conv, const Extents& data, const Extents& weights) {
    conv.layout = Layout::channels_last;
    return {WithEpilogue{conv, 3, maximum(Expression::input(0), -0.5)},
            {sample(data), sample(weights), sample({weights[0]})}};
  }

  // Follows `first` with a pointwise convolution that has a bias and a residual.
  void check(const Link& first, int64_t columns, size_t launch_count, size_t skipped_tiles = 0) {
    const Tensor between = reference(first);
    Extents shape = between.shape();
    const int64_t depth = std::exchange(shape[3], columns);
    const Link second{WithEpilogue{Conv{.layout = Layout::channels_last}, 3,
                                   Expression::input(0) + Expression::input(1)},
                      {between, sample({columns, depth, 1, 1}), sample({columns}), sample(shape)}};
    std::vector<Tensor> inputs = second.inputs;
    inputs[0] = first.inputs[0];
    inputs.insert(inputs.end(), first.inputs.begin() + 1, first.inputs.end());

    const opencl::ChainedConv chain{first.op, second.op, 4};
    const auto device = opencl::open_device("opencl");
    const opencl::Target target{device, device->info.has_tensor_cores, false, skipped_tiles};
    const Tensor actual = launch(target, chain, inputs, [&](const Operation& operation) {
      const opencl::Links links(chain, operation.in);
      opencl::Launches launches = opencl::plan_chain(
          operation, {target, links.first(), opencl::packed_weights(target, links.first())},
          {target, links.second(), opencl::packed_weights(target, links.second())});
      EXPECT_EQ(launches.list.size(), launch_count);
      return launches;
    });
    EXPECT_TRUE(is_close(actual, reference(second), GetParam() == DType::f16 ? 2e-3 : 1e-5))
        << to_string(first.op) << ", tile " << skipped_tiles;
  }

 private:
  uint32_t seed_ = 0;
};

TEST_P(OpenClChain, ComputesADepthwiseConvolutionInTheTile) {
  const size_t tiles = runs_every_case() ? 8 : 1;
  for (size_t tile = 0; tile < tiles; ++tile) {
    check(convolution({.pads = {1, 1, 1, 1}, .groups = 72}, {1, 5, 4, 72}, {72, 1, 3, 3}), 20, 1,
          tile);
  }
  const Conv uneven{.strides = {2, 1}, .dilations = {1, 2}, .pads = {0, 2, 1, 0}, .groups = 8};
  check(convolution(uneven, {2, 4, 3, 8}, {8, 1, 3, 2}), 5, 1);
}

TEST_P(OpenClChain, ComputesAFormulaInTheTile) {
  check({Mul{}, {sample({2, 1, 1, 24}), sample({2, 3, 5, 24})}}, 20, 1);
}

TEST_P(OpenClChain, JoinsTwoSmallDenseLayers) {
  check(convolution({}, {1, 1, 1, 200}, {10, 200, 1, 1}), 270, 1);
  check(convolution({}, {2, 1, 1, 7}, {1, 7, 1, 1}), 3, 1);
}

TEST_P(OpenClChain, GoesThroughScratchMemoryOtherwise) {
  check(convolution({.groups = 6}, {1, 5, 4, 6}, {6, 1, 3, 3}), 5, 2);
  check(convolution({}, {1, 1, 1, 4}, {260, 4, 1, 1}), 5, 2);
}

// PoCL takes several times as long to build for f16.
INSTANTIATE_TEST_SUITE_P(Each, OpenClChain,
                         testing::ValuesIn(runs_every_case() ? std::vector{DType::f32, DType::f16}
                                                             : std::vector{DType::f32}));

}  // namespace
}  // namespace whimbrel::test
