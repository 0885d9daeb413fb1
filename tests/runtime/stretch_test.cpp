// Layers that run band by band must answer as they do when watched, one after another.

#include <algorithm>
#include <cmath>
#include <random>

#include "backends/backend.h"
#include "runtime/program.h"
#include "support/backends.h"
#include "support/tensors.h"
#include "whimbrel/model.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/quantized.h"

namespace whimbrel::test {
namespace {

// A few random layers over a picture that is large enough for bands.
class Layers {
 public:
  explicit Layers(uint32_t seed) : random_(seed), dtype_(seed % 3 == 0 ? DType::u8 : DType::f32) {
    const int64_t side = dtype_ == DType::u8 ? 300 : 150;
    const Extents shape{pick(1, 2), side + pick(0, 30), side + pick(0, 9), pick(8, 20)};
    input = dtype_ == DType::u8 ? random_tensor(shape, seed, 0, 255, dtype_)
                                : random_tensor(shape, seed);
    const Value first = graph.add_input("x", Type::of(input));
    const Value branch = conv(first, 1, shape[3], {});
    Value x = branch;
    for (int64_t left = pick(2, 5); left > 0; --left) x = next(x, branch);
    graph.add_output("y", x);
  }

  Graph graph;
  Tensor input;

 private:
  int64_t pick(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }
  Value constant(const Extents& shape, double size, DType dtype = DType::f32) {
    return builder_.constant(random_tensor(shape, random_(), -size, size, dtype));
  }

  Value conv(Value x, int64_t kernel, int64_t filters, Conv op) {
    op.layout = Layout::channels_last;
    const Extents weights{filters, x.shape()[3].value() / op.groups, kernel, kernel};
    const double size = 2 / std::sqrt(static_cast<double>(weights.product(1)));
    if (dtype_ == DType::f32)
      return builder_.add(op, {x, constant(weights, size), constant({filters}, 1)});
    const Quantization bytes{.scales = {0.02}, .zero_points = {120}};
    return add_quantized(
        builder_, op,
        {QuantizedValue{x, bytes},
         QuantizedValue{constant(weights, 127, DType::i8), Quantization{.scales = {size / 127}}}},
        {dtype_, bytes});
  }

  Value next(Value x, Value earlier) {
    const int64_t channels = x.shape()[3].value();
    const int64_t kernel = pick(2, 5);
    const int64_t stride = pick(0, 3) == 0 ? pick(2, 3) : 1;
    const std::vector pads{pick(0, kernel - 1), pick(0, 1), pick(0, kernel - 1), pick(0, 1)};
    switch (pick(0, dtype_ == DType::f32 ? 7 : 4)) {
      case 0: return conv(x, 1, pick(8, 40), {.strides = {stride, 1}});
      case 1:
        return conv(
            x, 3, channels,
            {.strides = {stride, stride}, .padding = Padding::same_upper, .groups = channels});
      case 2:
        return conv(x, kernel, channels,
                    {.strides = {stride, 1},
                     .dilations = {pick(1, 2), 1},
                     .pads = pads,
                     .groups = channels});
      case 3: return conv(x, 2, 12, {.strides = {stride, 1}, .pads = {1, 0, pick(0, 1), 1}});
      case 4:
        return builder_.add(
            Pool{.pooling =
                     dtype_ == DType::f32 && pick(0, 1) == 0 ? Pooling::average : Pooling::max,
                 .kernel = {kernel, 2},
                 .strides = {stride, 1},
                 .pads = pads,
                 .count_padding = pick(0, 1) == 0,
                 .layout = Layout::channels_last},
            {x});
      case 5:
        return builder_.add(Mul{}, {builder_.add(Tanh{}, {x}),
                                    constant({x.shape()[0].value(), 1, 1, channels}, 2)});
      case 6: return builder_.add(MatMul{}, {x, constant({channels, pick(8, 40)}, 0.5)});
      default:
        return x.shape() == earlier.shape() ? builder_.add(Add{}, {x, earlier})
                                            : builder_.add(Relu{}, {x});
    }
  }

  std::mt19937 random_;
  DType dtype_;
  Builder builder_{graph};
};

bool has_stretch(const Layers& layers) {
  const std::vector backends{make_backend("cpu")};
  const Program program = compile_program(layers.graph, backends);
  std::vector<Datum> values(program.slots.size());
  values[program.inputs[0]] = layers.input;
  const Plan plan = make_plan(program, program.segments[0], values);
  return std::ranges::any_of(plan.steps,
                             [](const PlannedStep& step) { return step.stretch != nullptr; });
}

TEST(Stretches, AnswerLikeSingleLayers) {
  const std::vector<std::string> backends = cpu_backends();
  int banded = 0;
  for (uint32_t seed = 0; seed < 36; ++seed) {
    const Layers layers(seed);
    banded += has_stretch(layers) ? 1 : 0;
    const Model model = compile(layers.graph, {.backends = {backends[seed % backends.size()]},
                                               .threads = 1 + static_cast<int>(seed / 3 % 3)});
    Context watched = model.context();
    watched.set_debug_callback([](const auto&...) {});
    EXPECT_TRUE(
        is_close(model.run({{"x", layers.input}})[0], watched.run({{"x", layers.input}})[0], 1e-6))
        << "seed " << seed;
  }
  EXPECT_GT(banded, 20);
}

}  // namespace
}  // namespace whimbrel::test
