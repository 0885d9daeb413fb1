// An If whose condition is constant becomes the branch that it takes.

#include "passes/rewrites.h"
#include "whimbrel/ops/control.h"

namespace whimbrel {

bool inline_branches(Graph& graph) {
  bool changed = false;
  for (const Node node : graph.nodes()) {
    const If* op = node.op().as<If>();
    if (node.is_removed() || op == nullptr || !node.input(0).constant()) continue;
    const bool holds = node.input(0).constant().integer_at(0) != 0;
    const Graph& taken = holds ? *op->then_branch : *op->else_branch;
    replace_outputs(graph, node, graph.splice(taken, node.inputs().subspan(1)));
    changed = true;
  }
  return changed;
}

}  // namespace whimbrel
