#include "runtime/random_network.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "support/tensors.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::test {
namespace {

class Generator {
 public:
  Generator(Graph& graph, uint32_t seed) : engine_(seed), b_(graph) {}

  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(engine_);
  }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  Value layer(const std::vector<Value>& earlier) {
    const Value x =
        between(0, 3) > 0 ? earlier.back() : earlier[between(0, std::ssize(earlier) - 1)];
    const int64_t channels = x.shape()[1].value();
    switch (between(0, 15)) {
      case 0:
      case 1: return conv(x, one_of({3, 16, 24, 40, 70}), 1, 1);
      case 2: return conv(x, one_of({channels, int64_t{32}}), 3, 1);
      case 3: return conv(x, channels, one_of({3, 5}), channels);
      case 4:
      case 5:
        return b_.add(one_of<Op>({Relu{}, Relu{}, Clip{-1, 1}, Silu{}, Gelu{}, HardSwish{}, Tanh{},
                                  LeakyRelu{}}),
                      {x});
      case 6:
      case 7: return b_.add(one_of<Op>({Add{}, Add{}, Sub{}, Max{}}), {x, twin(x, earlier)});
      case 8:
        return b_.add(one_of<Op>({Add{}, Mul{}}),
                      {constant(one_of<Extents>({{}, {channels, 1, 1}, {1, 1, 1, 1}}), 2), x});
      case 9:
        return b_.add(Mul{},
                      {x, b_.add(Sigmoid{}, {conv(b_.add(Reduce{Reduction::mean, {2, 3}}, {x}),
                                                  channels, 1, 1)})});
      case 10:
        return b_.add(Pool{.pooling = one_of({Pooling::max, Pooling::average}),
                           .kernel = {3, 3},
                           .pads = {1, 1, 1, 1}},
                      {x});
      case 11: return channels > 64 ? x : b_.add(Concat{1}, {x, twin(x, earlier)});
      case 12:
        return channels % 2 != 0 ? b_.add(Softmax{one_of({1, 2})}, {x})
                                 : b_.add_node(Split{1, 2}, {x}).output(between(0, 1));
      case 13:
        return b_.add(Pad{one_of({PadMode::constant, PadMode::edge})},
                      {x, b_.integers({0, 0, 1, 0, 0, 0, 0, 2})});
      case 14: return b_.add(Slice{{2}, {2}}, {x, b_.integers({0}), b_.integers({INT64_MAX})});
      default: return mix_tokens(x, channels);
    }
  }

 private:
  Value constant(const Extents& shape, double size) {
    return b_.constant(random_tensor(shape, engine_(), -size, size));
  }

  Value twin(Value x, const std::vector<Value>& earlier) {
    const auto found =
        std::ranges::find_if(earlier, [&](Value other) { return other.shape() == x.shape(); });
    return found != earlier.end() ? *found : x;
  }

  Value conv(Value x, int64_t outputs, int64_t kernel, int64_t groups) {
    const int64_t inputs = x.shape()[1].value() / groups;
    const int64_t stride = one_of({1, 1, 1, 2});
    const Value weights =
        constant({outputs, inputs, kernel, kernel}, 2 / std::sqrt(inputs * kernel * kernel));
    const Value bias = between(0, 2) > 0 ? constant({outputs}, 0.5) : Value();
    return b_.add(
        Conv{.strides = {stride, stride}, .pads = std::vector(4, kernel / 2), .groups = groups},
        {x, weights, bias});
  }

  // A transformer's block over the lines of the picture.
  Value mix_tokens(Value x, int64_t channels) {
    const Value tokens = b_.add(Transpose{{0, 2, 3, 1}}, {x});
    const Value normal = b_.add(LayerNorm{.epsilon = 0.01}, {tokens, constant({channels}, 1)});
    const Value keys =
        b_.add(MatMul{}, {normal, constant({channels, channels}, 1 / std::sqrt(channels))});
    const Value mixed =
        b_.add(Attention{0.3}, {normal, b_.add(Add{}, {keys, constant({channels}, 1)}), tokens});
    return b_.add(Transpose{{0, 3, 1, 2}}, {b_.add(Add{}, {mixed, tokens})});
  }

  std::mt19937 engine_;
  Builder b_;
};

}  // namespace

Network random_network(uint32_t seed) {
  Network network;
  Generator generator(network.graph, seed);
  const Extents extents{generator.between(1, 2), generator.one_of({3, 16, 20}),
                        generator.between(1, 18), generator.between(1, 18)};
  network.input = random_tensor(extents, seed);
  Shape shape = extents;
  if (seed % 3 > 0) shape[0] = Dim::symbol("batch");
  if (seed % 3 > 1) shape = {shape[0], shape[1], Dim::symbol("height"), Dim::symbol("width")};

  std::vector<Value> values{network.graph.add_input("x", {DType::f32, shape})};
  for (int64_t left = generator.between(3, 16); left > 0; --left) {
    values.push_back(generator.layer(values));
    if (left == 1 || generator.between(0, 9) == 0) {
      network.graph.add_output("y" + std::to_string(left), values.back());
    }
  }
  return network;
}

}  // namespace whimbrel::test
