// A source is kept with its value. A sink is kept with its output, which rewrites may lead to an
// input, to a constant, or to the value of another output.

#include <utility>

#include "core/check.h"
#include "graph/storage.h"

namespace whimbrel {
namespace {

// The constant may be shared, so the accessor fills a copy.
Tensor filled(Value constant, const Accessor& accessor, bool& answer) {
  Tensor contents = constant.constant().clone();
  answer = within([&] { return fmt::format("constant \"{}\"", constant.name()); },
                  [&] { return accessor(contents); });
  return contents;
}

}  // namespace

Accessor* Graph::Storage::accessor_of(Value value) {
  const ValueData& data = of(value);
  if (const auto source = sources.find(data.id); source != sources.end()) return &source->second;
  for (const size_t position : data.graph_outputs) {
    if (outputs[position].sink) return &outputs[position].sink;
  }
  return nullptr;
}

void Graph::Storage::copy_source(const Storage& owner, Value from, Value to) {
  const auto source = owner.sources.find(from.id());
  if (source != owner.sources.end()) sources.emplace(to.id(), source->second);
}

void Graph::set_accessor(Value value, Accessor accessor) {
  const ValueData& data = storage_->of(value);
  require(data.role != Role::result || value.is_graph_output(),
          "an accessor needs an input, an output or a constant, but \"{}\" is none", value.name());
  extract_accessor(value);
  if (!accessor) return;
  (data.role == Role::result ? storage_->outputs[data.graph_outputs[0]].sink
                             : storage_->sources[data.id]) = std::move(accessor);
}

const Accessor* Graph::accessor(Value value) const { return storage_->accessor_of(value); }

Accessor Graph::extract_accessor(Value value) {
  Accessor* const held = storage_->accessor_of(value);
  Accessor accessor = held != nullptr ? std::exchange(*held, {}) : Accessor();
  storage_->sources.erase(value.id());
  return accessor;
}

bool Graph::call_accessor(Value value) {
  const Accessor* const held = accessor(value);
  if (held == nullptr || !value.constant()) return false;
  bool answer = false;
  const Tensor contents = filled(value, *held, answer);
  if (value.data_->role == Role::constant) set_constant(value, contents);
  return answer;
}

void Graph::fill_constants() {
  std::vector<std::pair<ValueData*, Tensor>> contents;
  std::vector<Use> readers;
  const std::map<size_t, Accessor> sources = storage_->sources;  // an accessor may remove itself
  for (const auto& [id, source] : sources) {
    const Value value(&storage_->values[id]);
    if (!value.constant()) continue;
    bool ignored = false;
    contents.emplace_back(value.data_, filled(value, source, ignored));
    readers.insert(readers.end(), value.uses().begin(), value.uses().end());
  }
  const auto swap = [&] {
    for (auto& [data, tensor] : contents) std::swap(data->descriptor.constant, tensor);
  };
  swap();
  infer_from(readers, swap);
  for (const auto& [data, tensor] : contents) storage_->sources.erase(data->id);
}

}  // namespace whimbrel
