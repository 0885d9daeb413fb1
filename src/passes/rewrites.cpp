#include "passes/rewrites.h"

#include "graph/storage.h"

namespace whimbrel {

bool rewrite_nodes(Graph& graph, const NodeRewrite& rewrite) {
  bool changed = false;
  const std::vector<Node> nodes = graph.nodes();
  for (size_t i = 0; i < nodes.size(); ++i) {
    prefetch_ahead(nodes, i);
    const Node node = nodes[i];
    if (node.is_removed() || node.outputs().size() != 1) continue;
    Builder builder(graph, node);
    if (const Value replacement = rewrite(builder, node)) {
      graph.replace(node.output(), replacement);
      changed = true;
    }
  }
  return changed;
}

bool rewrite_f32_nodes(Graph& graph, const NodeRewrite& rewrite) {
  return rewrite_nodes(graph, [&](Builder& builder, Node node) {
    const Type& type = node.output().type();
    return type.dtype == DType::f32 && type.shape.is_ranked() ? rewrite(builder, node) : Value();
  });
}

void replace_outputs(Graph& graph, Node node, std::span<const Value> values) {
  for (size_t i = 0; i < values.size(); ++i) graph.replace(node.output(i), values[i]);
}

}  // namespace whimbrel
