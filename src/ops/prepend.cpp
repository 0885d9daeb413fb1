// Graph::prepend. It lies above the graph's layer because it adds an operator of its own.

#include <algorithm>
#include <optional>

#include "core/text.h"
#include "graph/storage.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// What a chain may start from: a file, a picture of any size, one of the input's size, or the
// input's own type.
std::vector<Type> starting_types(Value input) {
  const auto symbol = [&](const char* axis) { return Dim::symbol(input.name() + "_" + axis); };
  std::vector<Type> types{{DType::u8, {symbol("bytes")}},
                          {DType::u8, {symbol("height"), symbol("width"), 3}}};
  const Shape& shape = input.shape();
  if (const size_t rank = shape.rank(); rank >= 3) {
    types.push_back({DType::u8, {shape[rank - 2], shape[rank - 1], shape[rank - 3]}});
  }
  types.push_back(input.type());
  return types;
}

// Nothing checks the old input's extents at run time any more, so they must hold provably.
bool fits(const Type& given, const Type& wanted) {
  if (given.dtype != wanted.dtype || given.kind != wanted.kind) return false;
  return !wanted.shape.is_ranked() ||
         std::ranges::equal(given.shape, wanted.shape,
                            [](const Dim& a, const Dim& b) { return !b.is_constant() || a == b; });
}

bool takes(const Op& transform, const Type& type) {
  const Descriptor descriptor{type};
  const Descriptor* const inputs[] = {&descriptor};
  try {
    transform.infer(Inputs(inputs));
    return true;
  } catch (const Error&) {
    return false;
  }
}

Graph build_chain(const std::vector<Op>& transforms, const Type& start, Value input) {
  Graph chain;
  Value value = chain.add_input(input.name(), start);
  const auto add = [&](const Op& op) {
    value = Builder(chain, fmt::format("{}/{}", input.name(), op.name())).add(op, {value});
  };
  std::ranges::for_each(transforms, add);
  const Type result = value.type();
  const size_t rank = input.shape().is_ranked() ? input.shape().rank() : 4;
  if (result.rank() + 1 == rank) add(Unsqueeze{{0}});
  require(fits(value.type(), input.type()), "the transforms give {}, but input \"{}\" takes {}",
          result, input.name(), input.type());
  chain.add_output({}, value);
  return chain;
}

// An operator does not say what it takes, so each start that the first one accepts is tried.
Graph fitting_chain(const std::vector<Op>& transforms, Value input) {
  std::optional<Error> first_error;
  for (const Type& start : starting_types(input)) {
    if (!takes(transforms.front(), start)) continue;
    try {
      return build_chain(transforms, start, input);
    } catch (const Error& error) {
      if (!first_error) first_error = error;
    }
  }
  if (first_error) throw Error(*first_error);
  return build_chain(transforms, starting_types(input)[1], input);  // to raise the reason
}

// `shape`, with the symbols of `before` replaced by the constants that `after` has for them.
Shape settled(Shape shape, const Shape& before, const Shape& after) {
  const auto lookup = [&](const std::string& name) {
    for (size_t axis = 0; axis < before.rank(); ++axis) {
      if (before[axis] == Dim::symbol(name) && after[axis].is_constant()) return after[axis];
    }
    return Dim::symbol(name);
  };
  for (size_t axis = 0; axis < shape.rank(); ++axis) shape[axis] = shape[axis].substitute(lookup);
  return shape;
}

}  // namespace

void Graph::prepend(std::string_view input, const std::vector<Op>& transforms,
                    const std::map<std::string, std::string>& /*bindings*/) {
  const auto edit = [&](Graph& graph, size_t position, const Graph& chain) {
    const Value old = graph.inputs()[position];
    const Value fresh = graph.add_value({chain.inputs()[0].type()}, old.name());
    const Value result = graph.splice(chain, {&fresh, 1})[0];
    graph.set_name(result, result.producer().name());
    graph.replace(old, result);
    graph.storage_->inputs[position] = fresh;
    for (const Value other : graph.inputs()) {
      Shape& shape = graph.storage_->values[other.id()].descriptor.type.shape;
      if (other != fresh) shape = settled(shape, old.shape(), result.shape());
    }
    for (const Node node : graph.nodes()) graph.infer(node);
  };

  within([&] { return source(); },
         [&] {
           const auto found = std::ranges::find(inputs(), input, &Value::name);
           require(found != inputs().end(), "there is no input \"{}\"; the inputs are {}", input,
                   join(inputs(), ", ", [](Value value) { return value.name(); }));
           require(std::ranges::count(states(), input, &State::input) == 0,
                   "input \"{}\" carries state", input);
           if (transforms.empty()) return;
           const Graph chain = fitting_chain(transforms, *found);
           const size_t position = found - inputs().begin();
           Graph rehearsal = *this;  // a node may refuse the new shapes
           edit(rehearsal, position, chain);
           edit(*this, position, chain);
         });
}

}  // namespace whimbrel
