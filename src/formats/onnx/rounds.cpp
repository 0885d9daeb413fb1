#include "formats/onnx/rounds.h"

#include <string>

#include "whimbrel/ops/loop.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {

Values joined(Values first, std::span<const Value> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Value add_input(Graph& graph, const Type& type) {
  return graph.add_input(std::to_string(graph.inputs().size()), type);
}

Values add_inputs_like(Graph& graph, std::span<const Value> values) {
  Values inputs;
  for (const Value value : values) inputs.push_back(add_input(graph, value.type()));
  return inputs;
}

Subgraph Round::finish(Value condition, std::span<const Value> results) const {
  graph->add_output("condition", condition);
  for (const Value result : results)
    graph->add_output(std::to_string(graph->outputs().size()), result);
  graph->remove_unused();
  return graph;
}

// Empty tensors with that many rows can be joined side by side only if the counts agree.
Value common_count(Builder& builder, std::span<const Value> counts) {
  if (counts.size() == 1) return counts[0];
  Values empties;
  for (const Value count : counts) {
    const Value rows = builder.add(Reshape{}, {count, builder.integers({1})});
    const Value shape = builder.add(Concat{}, {rows, builder.integers({0})});
    empties.push_back(builder.add(Expand{}, {builder.scalar(0, DType::u8), shape}));
  }
  return builder.add(ShapeOf{0, 1}, {builder.add(Concat{1}, empties)});
}

Values scan_first_axes(Builder& builder, std::span<const Value> states,
                       std::span<const Value> scanned, std::span<const Value> captures,
                       const std::function<Values(Builder&, const Values&)>& step) {
  Round round;
  const Values outer = joined(joined(joined({}, states), scanned), captures);
  Values given = add_inputs_like(*round.graph, outer);
  for (Value& value : std::span(given).subspan(states.size(), scanned.size())) {
    value = round.builder.add(Gather{}, {value, round.number});
  }
  Values lengths;
  for (const Value value : scanned) lengths.push_back(builder.add(ShapeOf{0, 1}, {value}));
  const Loop op{round.finish(round.yes, step(round.builder, given)), std::ssize(states)};
  const Node node = builder.add_node(
      op, joined({common_count(builder, lengths), builder.constant(Tensor::scalar(true))}, outer));
  return joined({}, node.outputs());
}

}  // namespace whimbrel::onnx
