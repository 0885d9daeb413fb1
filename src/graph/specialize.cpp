#include "whimbrel/specialize.h"

#include <algorithm>
#include <set>

#include "core/name_index.h"
#include "core/text.h"
#include "whimbrel/suggestion.h"

namespace whimbrel {
namespace {

using Pins = std::map<std::string, int64_t>;

Value find_input(const Graph& graph, NameIndex& names, const std::string& name) {
  const size_t position = names.of(graph.inputs(), &Value::name).find(name);
  if (position < graph.inputs().size()) return graph.inputs()[position];
  fail("there is no input \"{}\"{}; there are {}", name,
       suggestion(name, graph.inputs(), &Value::name),
       join(graph.inputs(), ", ", [](Value input) { return input.name(); }));
}

void check_symbols(const Graph& graph, const Pins& pins) {
  std::set<std::string> symbols;
  for (const Value input : graph.inputs()) {
    for (const Dim& dim : input.shape()) {
      for (const std::string& symbol : dim.symbols()) symbols.insert(symbol);
    }
  }
  for (const auto& [symbol, extent] : pins) {
    if (!symbols.contains(symbol)) {
      fail("no input has the symbol \"{}\"{}; they have {}", symbol,
           suggestion(symbol, symbols, std::identity()),
           symbols.empty() ? "none" : join(symbols, ", "));
    }
    require(extent >= 0, "\"{}\" cannot be {}", symbol, extent);
  }
}

Type pinned(Type type, const Pins& pins) {
  for (size_t axis = 0; axis < type.rank(); ++axis) {
    type.shape[axis] = type.shape[axis].substitute([&](const std::string& symbol) {
      return pins.contains(symbol) ? pins.at(symbol) : Dim::symbol(symbol);
    });
  }
  return type;
}

void pin_to_constant(Value input, const Tensor& contents, Pins& pins) {
  require(static_cast<bool>(contents), "the constant \"{}\" needs a tensor", input.name());
  for (size_t axis = 0; axis < std::min(input.shape().rank(), contents.rank()); ++axis) {
    const Dim& dim = input.shape()[axis];
    if (dim.is_symbol()) pins.emplace(to_string(dim), contents.shape()[axis]);
  }
  const Type type = pinned(input.type(), pins);
  require(type.kind == Kind::tensor && type.dtype == contents.dtype() &&
              may_equal(type.shape, contents.shape()),
          "the constant \"{}\" must be {}, but is {}", input.name(), type, Type::of(contents));
}

Tensor initial_state(Value input) {
  require(input.shape().is_static(), "the state \"{}\" is {}: pin its symbols in `shapes`",
          input.name(), input.type());
  return Tensor::zeros(input.dtype(), input.shape().extents());
}

void copy_accessors(const Graph& from, Graph& to) {
  NameIndex names;
  for (const Value input : to.inputs()) {
    const Accessor* source = from.accessor(find_input(from, names, input.name()));
    if (source != nullptr) to.set_accessor(input, *source);
  }
  for (size_t i = 0; i < from.outputs().size(); ++i) {
    const auto& [name, value, sink] = from.outputs()[i];
    if (!sink) continue;
    require(static_cast<bool>(value.producer()),
            "the output \"{}\" has an accessor, but no node computes it", name);
    to.set_accessor(to.outputs()[i].value, sink);
  }
}

}  // namespace

Graph specialize(const Graph& graph, const Specialization& choices) {
  check_symbols(graph, choices.shapes);
  Pins pins = choices.shapes;
  NameIndex names;
  for (const auto& [name, contents] : choices.constants) {
    pin_to_constant(find_input(graph, names, name), contents, pins);
  }

  Graph result;
  std::vector<Value> inputs;
  for (const Value input : graph.inputs()) {
    const auto fixed = choices.constants.find(input.name());
    inputs.push_back(fixed != choices.constants.end()
                         ? result.add_constant(fixed->second.clone(), input.name())
                         : result.add_input(input.name(), pinned(input.type(), pins)));
  }
  const std::vector<Value> outputs = result.splice(graph, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    result.add_output(graph.outputs()[i].name, outputs[i]);
  }
  for (const State& state : graph.states()) result.add_state(state);
  NameIndex names_left;
  for (const auto& [input, output] : choices.state) {
    result.add_state({input, output, initial_state(find_input(result, names_left, input))});
  }
  copy_accessors(graph, result);
  result.set_source(graph.source());
  result.metadata() = graph.metadata();
  result.quantizations() = graph.quantizations();
  return result;
}

}  // namespace whimbrel
