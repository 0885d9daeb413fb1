// Every shape of tile, not only those that the rule picks for this device, and the accuracy of each
// kind of arithmetic.

#include <cmath>

#include "backends/opencl/support.h"
#include "backends/opencl/workloads/tile.h"
#include "opencl/launching.h"
#include "support/tensors.h"
#include "whimbrel/model.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel::test {
namespace {

class OpenClTiles : public testing::TestWithParam<std::tuple<DType, bool, int64_t>> {};

TEST_P(OpenClTiles, AllGiveTheSameConvolution) {
  const auto [dtype, uses_tensor_cores, channels] = GetParam();
  const auto device = opencl::open_device("opencl");
  if (uses_tensor_cores && !device->info.has_tensor_cores) GTEST_SKIP() << "no tensor cores";
  const Conv conv{.pads = {1, 1, 1, 1}, .layout = Layout::channels_last};
  const std::vector inputs{random_tensor({2, 9, 8, channels}, 1, -1, 1, dtype),
                           random_tensor({136, channels, 3, 3}, 2, -1, 1, dtype)};
  const Tensor expected = evaluate(conv, inputs)[0];

  opencl::Target target{device, uses_tensor_cores};
  const auto plan = [&](const Operation& operation) {
    return opencl::plan_product({target, operation, opencl::packed_weights(target, operation)});
  };
  const int64_t depth = channels * 9;
  const auto arithmetic = opencl::choose_arithmetic(target, dtype, depth);
  const auto tiles = opencl::rank_tiles(*device, {1, 2 * 9 * 8, 136, depth, dtype, arithmetic});
  const size_t step = runs_every_case() ? 1 : 11;
  for (size_t& i = target.skipped_tiles; i < tiles.size(); i += step) {
    EXPECT_TRUE(
        is_close(launch(target, conv, inputs, plan), expected, dtype == DType::f16 ? 1e-3 : 1e-5))
        << to_string(tiles[i]);
  }
}

INSTANTIATE_TEST_SUITE_P(Each, OpenClTiles,
                         testing::Combine(testing::Values(DType::f32, DType::f16), testing::Bool(),
                                          testing::Values(88)));
// f32 is split in three, and f16 has lines of two chunks.
INSTANTIATE_TEST_SUITE_P(Shallow, OpenClTiles,
                         testing::Values(std::tuple{DType::f32, true, 8},
                                         std::tuple{DType::f16, true, 4}));

TEST(OpenClAttention, HasTallTilesForManyHeads) {
  if (!runs_every_case()) GTEST_SKIP() << "it takes PoCL many seconds to build";
  const int64_t heads = opencl::open_device("opencl")->limits.compute_units;
  std::vector<Tensor> inputs;
  for (const Extents& shape :
       {Extents{heads, 70, 64}, {heads, 75, 64}, {heads, 75, 48}, {70, 75}}) {
    inputs.push_back(random_tensor(shape, inputs.size() + 1, -1, 1, DType::f16));
  }
  const auto attend_on = [&](const std::string& backend, const std::string& precision) {
    std::vector<Descriptor> descriptors{{Type::of(inputs[0])}};
    for (size_t i = 1; i < inputs.size(); ++i) descriptors.push_back(Descriptor::of(inputs[i]));
    return compile_workload(Attention{.scale = 0.5}, descriptors,
                            {.backends = {backend}, .precision = precision})
        .run({{"input0", inputs[0]}})[0];
  };
  EXPECT_TRUE(is_close(attend_on("opencl", "f16"), attend_on("reference", "f32"), 3e-3));
}

// The errors against f64 of a product, and of the same product as one chain of FMAs for each sum.
std::pair<double, double> errors_of(const Tensor& product, const Tensor& a, const Tensor& b) {
  const int64_t depth = b.shape()[0];
  const int64_t columns = b.shape()[1];
  double ours = 0;
  double plain = 0;
  for (int64_t i = 0; i < product.size(); ++i) {
    double exact = 0;
    float chain = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const float x = a.data<float>()[i / columns * depth + k];
      const float y = b.data<float>()[k * columns + i % columns];
      exact += double{x} * y;
      chain = std::fma(x, y, chain);
    }
    ours += std::pow(product.number_at(i) - exact, 2);
    plain += std::pow(chain - exact, 2);
  }
  return {std::sqrt(ours), std::sqrt(plain)};
}

// Each depth is the least of one kind of arithmetic. Zeros spare a chain of FMAs half its
// roundings.
TEST(OpenClProduct, IsWithinTwiceTheErrorOfPlainFma) {
  std::vector<Extents> sizes{{40, 64, 48}, {40, 768, 48}};
  // Only large products get joint tiles.
  if (opencl::open_device("opencl")->limits.has_wgmma) {
    sizes.insert(sizes.end(), {{3136, 64, 256}, {4096, 768, 256}});
  }
  for (const Extents& size : sizes) {
    const int64_t depth = size[1];
    const Tensor b = random_tensor({depth, size[2]}, 2);
    const Tensor dense = random_tensor({size[0], depth}, 1);
    const Model model = compile_workload(MatMul{}, {{Type::of(dense)}, Descriptor::of(b)},
                                         {.backends = {"opencl"}});
    for (const Tensor& a : {dense, evaluate(Relu{}, {dense})[0]}) {
      const auto [ours, plain] = errors_of(model.run({{"input0", a}})[0], a, b);
      EXPECT_LE(ours, 2 * plain) << depth;
    }
  }
}

}  // namespace
}  // namespace whimbrel::test
