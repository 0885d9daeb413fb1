#include "passes/input_symbols.h"

#include <set>

#include "graph/elements.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

InputSymbols::InputSymbols(const Graph& graph) {
  for (const Value input : graph.inputs()) {
    if (!input.type().is_tensor() || input.dtype() == DType::string) continue;
    for (size_t axis = 0; axis < input.shape().rank(); ++axis) {
      const Dim& extent = input.shape()[axis];
      if (extent.is_symbol()) sources_.try_emplace(to_string(extent), input, axis);
    }
  }
}

Value InputSymbols::materialize(Builder& builder, const Type& type,
                                const std::vector<Dim>& elements) const {
  std::set<std::string> symbols;
  for (const Dim& element : elements) {
    if (element.is_unknown()) return {};
    for (const std::string& symbol : element.symbols()) symbols.insert(symbol);
  }
  if (symbols.empty()) {
    Descriptor descriptor{type};
    set_elements(descriptor, elements);
    return builder.constant(descriptor.constant);
  }

  const Extents shape = type.shape.extents();
  Dimensions op{.values = elements, .shape = {shape.begin(), shape.end()}, .dtype = type.dtype};
  std::vector<Value> inputs;
  for (const std::string& symbol : symbols) {
    const auto source = sources_.find(symbol);
    if (source == sources_.end()) return {};
    const auto& [input, axis] = source->second;
    inputs.push_back(input);
    op.symbols.push_back(symbol);
    op.axes.push_back(axis);
  }
  return builder.add(std::move(op), inputs);
}

}  // namespace whimbrel
