// Shape arithmetic becomes one node that reads the graph's inputs. No ShapeOf is then left to read
// an intermediate tensor, which would keep that tensor from being fused away.

#include "passes/input_symbols.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

bool fold_shapes(Graph& graph) {
  const InputSymbols symbols(graph);
  bool changed = false;
  for (const Node node : graph.nodes()) {
    if (node.op().is<Dimensions>()) continue;
    Builder builder(graph, node);
    for (const Value output : node.outputs()) {
      const std::optional<std::vector<Dim>>& elements = output.descriptor().elements;
      if (!elements || (output.uses().empty() && !output.is_graph_output())) continue;
      if (const Value folded = symbols.materialize(builder, output.type(), *elements)) {
        graph.replace(output, folded);
        changed = true;
      }
    }
  }
  return changed;
}

}  // namespace whimbrel
