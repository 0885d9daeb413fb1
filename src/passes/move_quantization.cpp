// Operators that only move or pick elements work on the integers, so Dequantize moves after them
// and Quantize before.

#include <algorithm>

#include "core/strides.h"
#include "ops/quantization/integer_forms.h"
#include "passes/quantized_values.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel {
namespace {

// Quantize and Dequantize need to know the rank.
bool is_ranked(Node node) {
  return node.input(0).shape().is_ranked() && node.output().shape().is_ranked();
}

// A window that holds nothing but padding gives minus infinity, which no integer stands for.
bool may_see_only_padding(const Pool& pool) {
  const bool is_dilated =
      std::ranges::any_of(pool.dilations, [](int64_t step) { return step > 1; });
  for (size_t i = 0; i < pool.pads.size(); ++i) {
    if (pool.pads[i] >= (is_dilated ? 1 : pool.kernel[i % pool.kernel.size()])) return true;
  }
  return is_dilated && pool.padding != Padding::as_given;
}

bool only_picks(Node node) {
  const Op& op = node.op();
  if (const auto* pool = op.as<Pool>())
    return pool->pooling == Pooling::max && !may_see_only_padding(*pool);
  if (const auto* interpolate = op.as<Interpolate>())
    return interpolate->sampling == Sampling::nearest &&
           interpolate->coordinates != Coordinates::region;
  if (op.is<Pad>()) {
    const Value fill = node.input(2);
    return !fill || (fill.constant() && fill.constant().number_at(0) == 0);
  }
  return op.traits().moved_inputs.contains(0) && !op.is_dynamic();
}

std::vector<Value> sink(Builder& builder, Node node) {
  if (produced_by<Dequantize>(node.input(0)) == nullptr || !is_ranked(node) || !only_picks(node))
    return {};
  const auto [first, given] = before_dequantize(node.input(0));
  if (!given) return {};
  Quantization quantization = *given;
  if (!quantization.is_per_tensor()) {
    const auto* transpose = node.op().as<Transpose>();
    const size_t rank = first.shape().rank();
    if (transpose == nullptr || rank == 0) return {};
    const Extents perm = transpose->permutation(rank);
    quantization.axis = std::ranges::find(perm, resolve_axis(given->axis, rank)) - perm.begin();
  }
  std::vector<Value> inputs(node.inputs().begin(), node.inputs().end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i > 0 && !node.op().traits().moved_inputs.contains(i)) continue;
    const QuantizedValue input = before_dequantize(inputs[i]);
    if (input.quantization != given || input.value.dtype() != first.dtype()) return {};
    inputs[i] = input.value;
  }
  if (node.op().is<Pad>())
    inputs = {first, inputs[1], add_list(builder, quantization.zero_points, first.dtype())};
  std::vector<Value> outputs;
  for (const Value output : builder.add_node(node.op(), inputs).outputs()) {
    outputs.push_back(dequantize(builder, output, quantization));
  }
  return outputs;
}

// Before operators that only move, and whose results nothing else reads.
Value quantize_early(Builder& builder, Value real, DType dtype, const Quantization& quantization,
                     int depth = 0) {
  constexpr int deepest = 8;
  const Node node = real.producer();
  const bool only_moves =
      node && (node.op().traits().view || node.op().is<Transpose>() || node.op().is<Concat>());
  if (!only_moves || !is_ranked(node) || !real.sole_consumer() || depth == deepest)
    return depth == 0 ? Value() : quantize(builder, real, dtype, quantization);
  std::vector<Value> inputs(node.inputs().begin(), node.inputs().end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.op().traits().moved_inputs.contains(i))
      inputs[i] = quantize_early(builder, inputs[i], dtype, quantization, depth + 1);
  }
  return Builder(builder.graph(), node).add(node.op(), inputs);
}

Value hoist(Builder& builder, Node node) {
  if (!node.op().is<Quantize>()) return {};
  const std::optional<Quantization> quantization = quantization_of(node);
  if (!quantization || !quantization->is_per_tensor()) return {};
  return quantize_early(builder, node.input(0), node.output().dtype(), *quantization);
}

}  // namespace

bool move_quantization(Graph& graph) {
  bool changed = false;
  for (const Node node : graph.nodes()) {
    if (node.is_removed() || !node.input(0)) continue;
    Builder builder(graph, node);
    const std::vector<Value> outputs = sink(builder, node);
    replace_outputs(graph, node, outputs);
    changed = changed || !outputs.empty();
  }
  return rewrite_nodes(graph, hoist) || changed;
}

}  // namespace whimbrel
