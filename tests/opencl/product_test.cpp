// Every shape of tile, not only those that the rule picks for this device, and the accuracy of each
// kind of arithmetic.

#include <cmath>
#include <cstdlib>

#include "backends/opencl/queue.h"
#include "backends/opencl/workloads/tile.h"
#include "support/tensors.h"
#include "whimbrel/model.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel::test {
namespace {

// Gives the result of the tile at this place in the ranking.
Tensor convolve(const Conv& conv, const std::vector<Tensor>& inputs, const Type& result,
                bool uses_tensor_cores, size_t tile) {
  const opencl::Target target{opencl::open_device("opencl"), uses_tensor_cores, false, tile};
  const std::array descriptors{Descriptor{Type::of(inputs[0])}, Descriptor::of(inputs[1])};
  const std::array pointers{&descriptors[0], &descriptors[1]};
  const Op op = conv;
  const Operation operation{op, Inputs(pointers), {&result, 1}};
  const Tensor weights = target.device->upload(opencl::pack_product(operation));

  const std::array in{target.device->upload(inputs[0]), Tensor()};
  Tensor out = target.device->upload(Tensor::zeros(result.dtype, result.shape.extents()));
  Tensor no_scratch;
  ThreadPool threads(1);
  opencl::DeviceQueue queue(target.device);
  opencl::plan_product({target, operation, weights})
      .run({in, {&out, 1}, no_scratch, threads, &queue});
  queue.finish();
  return out.clone();
}

class OpenClTiles : public testing::TestWithParam<std::tuple<DType, bool>> {};

TEST_P(OpenClTiles, AllGiveTheSameConvolution) {
  const auto [dtype, uses_tensor_cores] = GetParam();
  const auto device = opencl::open_device("opencl");
  if (uses_tensor_cores && !device->info.has_tensor_cores) GTEST_SKIP() << "no tensor cores";
  const Conv conv{.pads = {1, 1, 1, 1}, .layout = Layout::channels_last};
  const std::vector inputs{random_tensor({2, 9, 8, 88}, 1, -1, 1, dtype),
                           random_tensor({136, 88, 3, 3}, 2, -1, 1, dtype)};
  const Tensor expected = evaluate(conv, inputs)[0];

  const auto arithmetic = opencl::choose_arithmetic({device, uses_tensor_cores}, dtype, 88 * 9);
  const auto tiles = opencl::rank_tiles(*device, {1, 2 * 9 * 8, 136, 88 * 9, dtype, arithmetic});
  const size_t step = std::getenv("WHIMBREL_EVERY_CASE") != nullptr ? 1 : 11;
  for (size_t i = 0; i < tiles.size(); i += step) {
    EXPECT_TRUE(is_close(convolve(conv, inputs, Type::of(expected), uses_tensor_cores, i), expected,
                         dtype == DType::f16 ? 1e-3 : 1e-5))
        << to_string(tiles[i]);
  }
}

INSTANTIATE_TEST_SUITE_P(Each, OpenClTiles,
                         testing::Combine(testing::Values(DType::f32, DType::f16),
                                          testing::Bool()));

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
