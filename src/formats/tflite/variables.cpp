#include "formats/tflite/variables.h"

#include <utility>

#include "formats/node_translation.h"

namespace whimbrel::tflite {

void Variables::declare(const std::string& name, const Tensor& initial) {
  if (graph_ == nullptr) {
    refuse(fmt::format("the variable \"{}\", which begins inside a subgraph,", name));
  }
  write(name, graph_->add_input(name, Type::of(initial)));
  states_.push_back({name, name + ".next", initial});
}

Value Variables::read(const std::string& name) const {
  require(has(name), "the variable \"{}\" is read before it has a value", name);
  return latest_.at(name);
}

bool Variables::claim_initializer(int64_t subgraph) {
  if (graph_ == nullptr) refuse("CALL_ONCE inside a subgraph");
  return initializers_.insert(subgraph).second;
}

void Variables::finish() {
  for (State& state : states_) {
    graph_->add_output(state.output, read(state.input));
    graph_->add_state(std::move(state));
  }
}

}  // namespace whimbrel::tflite
