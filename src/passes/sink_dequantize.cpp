// Operators that only move or pick elements work on the integers, and Dequantize follows them.

#include <algorithm>

#include "core/strides.h"
#include "ops/quantization/integer_forms.h"
#include "passes/quantized_values.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel {
namespace {

bool only_picks(Node node) {
  const Op& op = node.op();
  if (const auto* pool = op.as<Pool>()) return pool->pooling == Pooling::max;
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
  if (produced_by<Dequantize>(node.input(0)) == nullptr || !only_picks(node)) return {};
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

// Each part gets the quantisation of the whole, by a table.
Value quantize_parts(Builder& builder, Node node) {
  const Value whole = node.input(0);
  if (!node.op().is<Quantize>() || produced_by<Concat>(whole) == nullptr || !whole.sole_consumer())
    return {};
  const std::optional<Quantization> quantization = quantization_of(node);
  if (!quantization || !quantization->is_per_tensor()) return {};
  std::vector<Value> parts;
  for (const Value part : whole.producer().inputs())
    parts.push_back(quantize(builder, part, node.output().dtype(), *quantization));
  return builder.add(whole.producer().op(), parts);
}

}  // namespace

bool sink_dequantize(Graph& graph) {
  bool changed = false;
  for (const Node node : graph.nodes()) {
    if (node.is_removed() || !node.input(0)) continue;
    Builder builder(graph, node);
    const std::vector<Value> outputs = sink(builder, node);
    replace_outputs(graph, node, outputs);
    changed = changed || !outputs.empty();
  }
  return rewrite_nodes(graph, quantize_parts) || changed;
}

}  // namespace whimbrel
