#include <utility>

#include "core/check.h"
#include "graph/instructions.h"
#include "whimbrel/graph.h"

namespace whimbrel {

Builder::Builder(Graph& graph, std::string name) : graph_(graph), name_(std::move(name)) {}

Builder::Builder(Graph& graph, Node replaced) : graph_(graph), replaced_(replaced) {}

Value Builder::add(Op op, const std::vector<Value>& inputs) {
  require(op.output_count() == 1, "{} has {} outputs: use add_node", op.name(), op.output_count());
  return add_node(std::move(op), inputs).output();
}

Node Builder::add_node(Op op, const std::vector<Value>& inputs) {
  const std::string& name = replaced_ ? replaced_.name() : name_;
  if (allows_expanded_dims_) return graph_.add_node(op, squeezed_for(op, inputs), name, replaced_);
  return graph_.add_node(std::move(op), inputs, name, replaced_);
}

Value Builder::scalar(double number, DType dtype) {
  Tensor contents(dtype, {});
  evaluate(flatten(cast(number, dtype), {}), {}, contents);
  return constant(std::move(contents));
}

}  // namespace whimbrel
