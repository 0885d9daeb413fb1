// BatchNorm, and products and sums with one constant per channel, become part of the weights and
// the bias of the convolution before them.

#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/nn/window.h"
#include "passes/constant_inputs.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"

namespace whimbrel {
namespace {

// What happens to one channel.
struct Affine {
  double scale = 1;
  double shift = 0;
};

bool is_foldable_conv(Value value) {
  return produced_by<Conv>(value) != nullptr && value.sole_consumer() &&
         has_constant_weights(value.producer());
}

// Each of these gives one entry per channel, or none if the node cannot be folded.

std::vector<Affine> from_batch_norm(Node node, const Conv& conv, int64_t channels) {
  const BatchNorm& op = *node.op().as<BatchNorm>();
  const auto is_constant = [](Value input) { return static_cast<bool>(input.constant()); };
  if (op.layout != conv.layout || !std::ranges::all_of(node.inputs().subspan(1), is_constant)) {
    return {};
  }
  std::vector<Affine> affines(channels);
  for (int64_t c = 0; c < channels; ++c) {
    const auto parameter = [&](size_t input) { return node.input(input).constant().number_at(c); };
    const double scale = parameter(1) / std::sqrt(parameter(4) + op.epsilon);
    affines[c] = {scale, parameter(2) - parameter(3) * scale};
  }
  return affines;
}

std::vector<Affine> from_arithmetic(Node node, Value convolved, int64_t channels) {
  const Tensor& operand = node.input(node.input(0) == convolved ? 1 : 0).constant();
  const size_t rank = convolved.shape().rank();
  if (!operand || operand.rank() > rank) return {};
  const size_t from_end = rank - channel_axis(produced_by<Conv>(convolved)->layout, rank);
  const bool is_per_channel = operand.size() == channels && operand.rank() >= from_end &&
                              operand.shape()[operand.rank() - from_end] == channels;
  if (!is_per_channel && operand.size() != 1) return {};

  std::vector<Affine> affines(channels);
  for (int64_t c = 0; c < channels; ++c) {
    const double number = operand.number_at(is_per_channel ? c : 0);
    affines[c] = node.op().is<Mul>() ? Affine{.scale = number} : Affine{.shift = number};
  }
  return affines;
}

Tensor scaled_weights(const Tensor& weights, const std::vector<Affine>& affines) {
  Tensor result(DType::f32, weights.shape());
  const int64_t length = weights.shape().product(1);
  const float* from = weights.data<float>();
  float* to = result.data<float>();
  for (const Affine& affine : affines) {
    const auto scale = static_cast<float>(affine.scale);
    for (int64_t i = 0; i < length; ++i) *to++ = *from++ * scale;
  }
  return result;
}

Value absorb_affine(Builder& builder, Node node) {
  const bool is_norm = node.op().is<BatchNorm>();
  if (!is_norm && !node.op().is<Mul>() && !node.op().is<Add>()) return {};
  const Value convolved = node.input(is_norm || is_foldable_conv(node.input(0)) ? 0 : 1);
  if (!is_foldable_conv(convolved)) return {};
  const Node conv = convolved.producer();
  Value weights = conv.input(1);
  const int64_t channels = weights.constant().shape()[0];

  const std::vector<Affine> affines = is_norm
                                          ? from_batch_norm(node, *conv.op().as<Conv>(), channels)
                                          : from_arithmetic(node, convolved, channels);
  // Spread over the terms of a sum, an infinite scale would give NaN where it gave infinity.
  const auto is_finite = [](const Affine& affine) {
    return std::isfinite(static_cast<float>(affine.scale));
  };
  if (affines.empty() || !std::ranges::all_of(affines, is_finite)) return {};

  std::vector<float> bias(channels);
  for (int64_t c = 0; c < channels; ++c) {
    const double old = conv.input(2) ? conv.input(2).constant().number_at(c) : 0;
    bias[c] = static_cast<float>(old * affines[c].scale + affines[c].shift);
  }
  if (!node.op().is<Add>()) weights = builder.constant(scaled_weights(weights.constant(), affines));
  return Builder(builder.graph(), conv)
      .add(conv.op(), {conv.input(0), weights, builder.constant(Tensor::of(bias))});
}

}  // namespace

bool fold_scale_into_conv(Graph& graph) { return rewrite_f32_nodes(graph, absorb_affine); }

}  // namespace whimbrel
