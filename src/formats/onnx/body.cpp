#include "formats/onnx/body.h"

#include "formats/onnx/order.h"
#include "formats/onnx/random_draws.h"

namespace whimbrel::onnx {

Body::Body(Translation& t, std::string_view attribute)
    : scope_(t.scope()),
      proto_(*t.required(attribute, AttributeProto::Type::graph).graph),
      names_(captured_names(t.node())) {
  for (const std::string_view name : names_) {
    if (name == draw_count_name) draw_count_ = captures_.size();
    if (const Value value = scope_.lookup(name); !value.constant()) captures_.push_back(value);
  }
}

Values Body::import(Graph& graph, std::span<const Value> given) const {
  require(given.size() == proto_.inputs.size() + captures_.size(),
          "the body takes {} inputs, but would be given {}", proto_.inputs.size(),
          given.size() - captures_.size());
  Graph whole;
  Scope scope(proto_, whole, scope_.tensors(), scope_.opset());
  const Values inputs = add_inputs_like(whole, given);
  auto next = inputs.begin();
  for (const ValueInfoProto& input : proto_.inputs) scope.define(input.name, *next++);
  for (const std::string_view name : names_) {
    const Tensor& constant = scope_.lookup(name).constant();
    scope.define(name, constant ? whole.add_constant(constant) : *next++);
  }
  scope.import_as_whole_graph();
  return graph.splice(whole, given);
}

Values Body::in_round(Builder& builder, Values given) const {
  if (!draw_count_) return given;
  Value& count = given[given.size() - captures_.size() + *draw_count_];
  count = draws_in_round(builder, count, builder.graph().inputs()[0]);
  return given;
}

}  // namespace whimbrel::onnx
