// Zeros added around the spatial axes become a convolution's own padding.

#include "ops/nn/window.h"
#include "passes/constant_inputs.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

template <class Layer>
Value absorb_pad(Builder& builder, Node node) {
  const auto* conv = node.op().as<Layer>();
  if (conv == nullptr || conv->padding != Padding::as_given) return {};
  const std::optional<double> zero = number_in(node.input(3));
  if (!zero || !is_padded_with(node.input(0), *zero) || !node.output().shape().is_ranked())
    return {};
  const Node pad = node.input(0).producer();
  const Tensor& amounts = pad.input(1).constant();

  const size_t rank = node.output().shape().rank();
  Layer merged = *conv;
  merged.pads.resize(2 * (rank - 2));
  auto next = merged.pads.begin();
  for (int64_t i = 0; i < amounts.size(); ++i) {
    const size_t axis = i % rank;
    const int64_t amount = amounts.integer_at(i);
    const bool is_spatial = axis != 0 && axis != channel_axis(conv->layout, rank);
    if (amount < 0 || amount > (is_spatial ? INT32_MAX : 0)) return {};
    if (is_spatial) *next++ += amount;
  }
  std::vector<Value> inputs(node.inputs().begin(), node.inputs().end());
  inputs[0] = pad.input(0);
  return builder.add(merged, inputs);
}

}  // namespace

bool fold_pad_into_conv(Graph& graph) {
  const bool changed = rewrite_nodes(graph, absorb_pad<Conv>);
  return rewrite_nodes(graph, absorb_pad<IntegerConv>) || changed;
}

}  // namespace whimbrel
