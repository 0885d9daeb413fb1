// An elementwise operator broadcasts by itself, so an Expand before it goes if the other operands
// still give the result its shape.

#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

Value bypass_expand(Builder& builder, Node node) {
  if (!node.op().is_elementwise()) return {};
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (produced_by<Expand>(node.input(i)) == nullptr) continue;
    std::vector<Value> inputs(node.inputs().begin(), node.inputs().end());
    inputs[i] = inputs[i].producer().input(0);
    Shape shape;
    for (const Value input : inputs) shape = broadcast(shape, input.shape());
    // With a symbol, the Expand's own target might be larger at run time than any operand.
    if (node.input(i).shape().is_static() && shape == node.output().shape()) {
      return builder.add(node.op(), inputs);
    }
  }
  return {};
}

}  // namespace

bool remove_broadcasts(Graph& graph) { return rewrite_nodes(graph, bypass_expand); }

}  // namespace whimbrel
