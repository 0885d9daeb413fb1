#include "ops/transforms/per_item.h"

#include <algorithm>

#include "core/check.h"
#include "whimbrel/ops/loop.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

bool has_batch_of_one(Value value) { return value.shape().rank() > 0 && value.shape()[0] == 1; }

size_t position_of(const Graph& graph, const std::string& output) {
  return std::ranges::find(graph.outputs(), output, &GraphOutput::name) - graph.outputs().begin();
}

// The network's inputs in the order in which a Loop wants them: those of state first.
std::vector<Value> state_first(const Graph& network) {
  std::vector<Value> inputs;
  for (const State& state : network.states()) {
    inputs.push_back(*std::ranges::find(network.inputs(), state.input, &Value::name));
  }
  for (const Value input : network.inputs()) {
    if (std::ranges::count(inputs, input) == 0) inputs.push_back(input);
  }
  return inputs;
}

// The same for the positions of its outputs.
std::vector<size_t> state_outputs_first(const Graph& network) {
  std::vector<size_t> positions;
  for (const State& state : network.states())
    positions.push_back(position_of(network, state.output));
  for (size_t i = 0; i < network.outputs().size(); ++i) {
    if (std::ranges::count(positions, i) == 0) positions.push_back(i);
  }
  return positions;
}

Type with_any_batch(Type type) {
  type.shape[0] = Dim::unknown();
  return type;
}

Subgraph body_of(const Graph& network, std::span<const Value> batched) {
  const auto body = std::make_shared<Graph>();
  Builder builder(*body, "item");
  const Value round =
      builder.add(Unsqueeze{{0}}, {body->add_input("transforms/round", {DType::i64})});
  std::vector<Value> arguments(network.inputs().size());
  for (const Value input : state_first(network)) {
    const bool is_batched = std::ranges::count(batched, input) > 0;
    const Value whole =
        body->add_input(input.name(), is_batched ? with_any_batch(input.type()) : input.type());
    arguments[std::ranges::find(network.inputs(), input) - network.inputs().begin()] =
        is_batched ? builder.add(Gather{}, {whole, round}) : whole;
  }
  const std::vector<Value> results = body->splice(network, arguments);
  body->add_output({}, builder.scalar(1, DType::boolean));
  for (const size_t position : state_outputs_first(network))
    body->add_output({}, results[position]);
  return body;
}

Value with_first_axes_merged(Builder& builder, Value stacked) {
  if (stacked.shape().is_ranked() && stacked.shape()[1] == 1)
    return builder.add(Squeeze{{1}}, {stacked});
  const Value merged =
      builder.add(Reduce{Reduction::product}, {builder.add(ShapeOf{0, 2}, {stacked})});
  const Value shape = builder.add(Concat{}, {merged, builder.add(ShapeOf{2}, {stacked})});
  return builder.add(Reshape{.allow_zero = true}, {stacked, shape});
}

}  // namespace

bool takes_one_at_a_time(const Graph& network, Value input, const Type& given) {
  if (given.rank() == 0 || given.rank() != input.shape().rank() || given.shape[0] == 1)
    return false;
  if (input.shape()[0].is_constant()) return has_batch_of_one(input);
  // The input may claim any batch although a Reshape further on has fixed it.
  return !network.states().empty() ||
         std::ranges::any_of(network.outputs(), has_batch_of_one, &GraphOutput::value);
}

void run_per_item(Graph& network, std::span<const Value> batched) {
  const size_t carried = network.states().size();
  const Loop loop{body_of(network, batched), static_cast<int64_t>(carried)};
  Builder builder(network, "for_each_item");
  std::vector<Value> arguments = state_first(network);
  const std::vector<size_t> positions = state_outputs_first(network);
  for (const Value input : batched) network.set_type(input, with_any_batch(input.type()));
  arguments.insert(arguments.begin(),
                   {builder.add(ShapeOf{0, 1}, {batched[0]}), builder.scalar(1, DType::boolean)});
  const Node node = builder.add_node(loop, arguments);

  std::vector<GraphOutput> outputs(network.outputs().begin(), network.outputs().end());
  for (size_t i = 0; i < positions.size(); ++i) {
    const Shape& item = loop.body->outputs()[i + 1].value.shape();
    const bool has_batch_axis = !item.is_ranked() || (item.rank() > 0 && may_equal(item[0], 1));
    outputs[positions[i]].value = i >= carried && has_batch_axis
                                      ? with_first_axes_merged(builder, node.output(i))
                                      : node.output(i);
  }
  network.set_outputs(std::move(outputs));
  network.remove_unused();
}

}  // namespace whimbrel
