// Edits of a graph's lists of inputs and outputs.

#include <utility>

#include "core/check.h"
#include "graph/storage.h"

namespace whimbrel {

void Graph::set_inputs(std::vector<Value> inputs) {
  std::vector<bool> is_left_out(value_id_limit());
  for (const Value old : storage_->inputs) is_left_out[old.id()] = true;
  for (const Value input : inputs) {
    require(is_left_out[storage_->of(input).id],
            "expected inputs of this graph, each of them once");
    is_left_out[input.id()] = false;
  }
  const NameIndex& state_inputs = storage_->state_inputs.of(states(), &State::input);
  for (const Value old : storage_->inputs) {
    require(!is_left_out[old.id()] || (old.uses().empty() && !old.is_graph_output() &&
                                       !state_inputs.contains(old.name())),
            "input \"{}\" is still in use", old.name());
  }
  storage_->input_names = {};
  storage_->inputs = std::move(inputs);
}

void Graph::set_outputs(std::vector<GraphOutput> outputs) {
  for (const GraphOutput& output : outputs) storage_->require_live(output.value);
  NameIndex names;
  for (const State& state : states()) {
    require(names.of(outputs, &GraphOutput::name).contains(state.output),
            "output \"{}\" carries state", state.output);
  }
  for (const GraphOutput& old : storage_->outputs) storage_->of(old.value).graph_outputs.clear();
  storage_->outputs = std::move(outputs);
  storage_->output_names = std::move(names);
  for (size_t position = 0; position < storage_->outputs.size(); ++position) {
    storage_->of(storage_->outputs[position].value).graph_outputs.push_back(position);
  }
}

}  // namespace whimbrel
