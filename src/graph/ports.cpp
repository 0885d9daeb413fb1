// Edits of a graph's lists of inputs and outputs.

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "graph/storage.h"

namespace whimbrel {

void Graph::set_inputs(std::vector<Value> inputs) {
  for (const Value input : inputs) {
    require(
        std::ranges::count(storage_->inputs, input) == 1 && std::ranges::count(inputs, input) == 1,
        "expected inputs of this graph, each of them once");
  }
  for (const Value old : storage_->inputs) {
    require(std::ranges::count(inputs, old) > 0 ||
                (old.uses().empty() && !old.is_graph_output() &&
                 std::ranges::count(states(), old.name(), &State::input) == 0),
            "input \"{}\" is still in use", old.name());
  }
  storage_->inputs = std::move(inputs);
}

void Graph::set_outputs(std::vector<GraphOutput> outputs) {
  for (const GraphOutput& output : outputs) storage_->require_live(output.value);
  for (const State& state : states()) {
    require(std::ranges::count(outputs, state.output, &GraphOutput::name) > 0,
            "output \"{}\" carries state", state.output);
  }
  for (const GraphOutput& old : storage_->outputs) storage_->of(old.value).graph_outputs.clear();
  storage_->outputs = std::move(outputs);
  for (size_t position = 0; position < storage_->outputs.size(); ++position) {
    storage_->of(storage_->outputs[position].value).graph_outputs.push_back(position);
  }
}

}  // namespace whimbrel
