// Zeros added around the spatial axes become a convolution's own padding. Pools are left alone:
// their padding does not count as zeros.

#include "ops/nn/window.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

bool pads_with_zeros(Value value) {
  const auto* pad = produced_by<Pad>(value);
  if (pad == nullptr || pad->mode != PadMode::constant) return false;
  const Value fill = value.producer().input(2);
  return !fill || (fill.constant() && fill.constant().number_at(0) == 0);
}

Value absorb_pad(Builder& builder, Node node) {
  const auto* conv = node.op().as<Conv>();
  if (conv == nullptr || conv->padding != Padding::as_given) return {};
  if (!pads_with_zeros(node.input(0)) || !node.output().shape().is_ranked()) return {};
  const Node pad = node.input(0).producer();
  const Tensor& amounts = pad.input(1).constant();
  if (!amounts) return {};

  const size_t rank = node.output().shape().rank();
  Conv merged = *conv;
  merged.pads.resize(2 * (rank - 2));
  auto next = merged.pads.begin();
  for (int64_t i = 0; i < amounts.size(); ++i) {
    const size_t axis = i % rank;
    const int64_t amount = amounts.integer_at(i);
    const bool is_spatial = axis != 0 && axis != channel_axis(conv->layout, rank);
    if (amount < 0 || amount > (is_spatial ? INT32_MAX : 0)) return {};
    if (is_spatial) *next++ += amount;
  }
  return builder.add(merged, {pad.input(0), node.input(1), node.input(2)});
}

}  // namespace

bool fold_pad_into_conv(Graph& graph) { return rewrite_nodes(graph, absorb_pad); }

}  // namespace whimbrel
