// Importers build some constants into their operators, and copy those that a subgraph reads. Such
// copies would not follow an input, so what may have any is refused.

#include "runtime/extra_inputs.h"

#include <algorithm>

#include "core/check.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel {
namespace {

bool is_in_a_subgraph(const Graph& graph, const Tensor& weights, bool is_inside = false) {
  const auto is_copy = [&](Value value) {
    return is_inside && value && value.constant() &&
           value.constant().buffer() == weights.buffer() &&
           value.constant().offset() == weights.offset();
  };
  const auto holds_it = [&](const Subgraph& body) {
    return is_in_a_subgraph(*body, weights, true);
  };
  const auto reads_it = [&](Node node) {
    return std::ranges::any_of(node.inputs(), is_copy) ||
           std::ranges::any_of(node.op().subgraphs(), holds_it);
  };
  return std::ranges::any_of(graph.nodes(), reads_it) ||
         std::ranges::any_of(graph.outputs(), is_copy, &GraphOutput::value);
}

bool is_a_setting(const Use& use) {
  const Op& op = use.node.op();
  return op.traits().shape_inputs.contains(use.input) ||
         (use.input > 0 && (op.is<Quantize>() || op.is<Dequantize>()));
}

}  // namespace

void add_extra_input(Graph& graph, const std::string& name) {
  if (std::ranges::count(graph.inputs(), name, &Value::name) > 0) return;
  const Value weights = graph.find(name);
  require(!weights.producer(), "\"{}\" is computed, and only weights can become inputs", name);
  if (!is_float(weights.dtype()) || weights.constant().size() < 2 ||
      std::ranges::any_of(weights.uses(), is_a_setting) ||
      is_in_a_subgraph(graph, weights.constant())) {
    fail(ErrorCode::unsupported,
         "\"{}\" cannot become an input: integers, single numbers, scales, and weights that a "
         "branch or a loop reads stay constants",
         name);
  }
  graph.replace(weights, graph.add_input(name, weights.type()));
  for (const Node node : graph.nodes()) graph.infer(node);
}

}  // namespace whimbrel
