// Computes now what does not depend on the inputs. Every node is inferred again on the way, so what
// one fold reveals reaches the end of the graph in the same sweep.

#include <algorithm>
#include <vector>

#include "core/check.h"
#include "core/limit_checks.h"
#include "ops/shape/transpose.h"
#include "passes/rewrites.h"

namespace whimbrel {
namespace {

// A few bytes of model can describe gigabytes. So a result has no more elements than the largest
// input, unless it is small, or only joins its inputs, which a chain could do over and over.
bool stays_small(Node node) {
  const auto small_bytes = static_cast<size_t>(limit_on(Limit::folded_bytes));
  const size_t max_joined_bytes = 64 * small_bytes;
  int64_t largest = 0;
  int64_t total = 0;
  for (const Value input : node.inputs()) {
    const int64_t size = input ? input.constant().size() : 0;
    largest = std::max(largest, size);
    total += size;
  }
  return std::ranges::all_of(node.outputs(), [&](Value output) {
    if (!output.shape().is_static()) return false;
    const Extents shape = output.shape().extents();
    const size_t bytes = byte_size(output.dtype(), shape);
    return bytes <= small_bytes || shape.product() <= (bytes <= max_joined_bytes ? total : largest);
  });
}

bool is_known(Value value) { return !value || value.constant(); }

// One tensor for each output, or no tensor where it is not to be folded.
std::vector<Tensor> constant_outputs(Node node) {
  std::vector<Tensor> inferred(node.outputs().size());
  std::ranges::transform(node.outputs(), inferred.begin(), &Value::constant);
  if (std::ranges::all_of(node.outputs(), is_known) || !node.op().has_reference_kernel() ||
      !std::ranges::all_of(node.inputs(), is_known) || !stays_small(node)) {
    return inferred;
  }
  InterruptCheck::poll();
  if (const auto* transpose = node.op().as<Transpose>())
    return {transposed(node.input(0).constant(), *transpose)};
  std::vector<Tensor> arguments;
  for (const Value input : node.inputs()) arguments.push_back(input ? input.constant() : Tensor());
  return within([&] { return to_string(node); }, [&] { return evaluate(node.op(), arguments); });
}

}  // namespace

bool fold_constants(Graph& graph) {
  bool changed = false;
  for (const Node node : graph.nodes()) {
    if (node.is_removed()) continue;
    graph.infer(node);
    if (!std::ranges::all_of(node.inputs(), is_known) &&
        std::ranges::none_of(node.outputs(), is_known))
      continue;
    std::vector<Tensor> results = constant_outputs(node);
    for (size_t i = 0; i < results.size(); ++i) {
      const Value output = node.output(i);
      if (!results[i] || (output.uses().empty() && !output.is_graph_output())) continue;
      graph.replace(output, graph.add_constant(std::move(results[i])));
      changed = true;
    }
  }
  return changed;
}

}  // namespace whimbrel
