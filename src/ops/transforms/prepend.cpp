// Graph::prepend. It lies above the graph's layer because it adds operators of its own.

#include <algorithm>
#include <optional>

#include "core/text.h"
#include "ops/transforms/chain_builder.h"
#include "ops/transforms/geometry.h"
#include "ops/transforms/per_item.h"
#include "whimbrel/ops/chaining.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/quantized.h"
#include "whimbrel/suggestion.h"

namespace whimbrel {
namespace {

using Bindings = std::map<std::string, std::string>;

Value input_named(const Graph& graph, std::string_view name) {
  const auto found = std::ranges::find(graph.inputs(), name, &Value::name);
  return found == graph.inputs().end() ? Value() : *found;
}

Value open_input(const Graph& graph, std::string_view name) {
  const Value input = input_named(graph, name);
  if (!input) {
    fail("there is no input \"{}\"{}; the inputs are {}", name,
         suggestion(name, graph.inputs(), &Value::name),
         join(graph.inputs(), ", ", [](Value value) { return value.name(); }));
  }
  require(std::ranges::count(graph.states(), name, &State::input) == 0,
          "input \"{}\" carries state", name);
  return input;
}

// The input's type with and without its batch axis: first with free extents, and then as it is.
std::vector<Type> types_like(Value input) {
  Type free = input.type();
  for (size_t axis = 1; axis < free.rank(); ++axis) {
    if (free.shape[axis].is_constant()) free.shape[axis] = Dim::unknown();
  }
  std::vector<Type> types;
  for (const Type& type : {with_symbols(free, input.name()), input.type()}) {
    types.push_back(type);
    if (type.rank() == 0) continue;
    types.push_back(type.with_shape(std::vector(type.shape.begin() + 1, type.shape.end())));
  }
  return types;
}

// What a chain may start from, from the most general to the input's own type.
std::vector<Type> starting_types(const Op& first, Value input) {
  const auto symbol = [&](const char* axis) { return Dim::symbol(input.name() + "_" + axis); };
  std::vector<Type> types{{DType::u8, {symbol("bytes")}},
                          {DType::u8, {symbol("height"), symbol("width"), 3}}};
  const std::vector<Dim>& dims = input.shape().dims();
  if (const size_t rank = dims.size(); rank >= 3) {
    types.push_back({DType::u8, {dims[rank - 2], dims[rank - 1], dims[rank - 3]}});
    types.push_back({DType::u8, {dims[rank - 3], dims[rank - 2], dims[rank - 1]}});
  }
  const std::vector<Type> own = first.takes();
  const bool takes_anything = !own.empty() && !own[0].shape.is_ranked();
  if (!own.empty() && !takes_anything) {
    const Type type = with_symbols({own[0].dtype, own[0].shape}, input.name());
    types.insert(type.dtype == DType::u8 ? types.end() : types.begin(), type);
  }
  const std::vector<Type> alike = types_like(input);
  types.insert(takes_anything ? types.begin() : types.end(), alike.begin(), alike.end());
  return types;
}

Type as_batch(Type type) {
  for (size_t axis = 0; axis < type.rank(); ++axis) {
    if (!type.shape[axis].is_constant()) type.shape[axis] = Dim::unknown();
  }
  type.kind = Kind::sequence;
  return type;
}

// A chain as a graph of its own. Its first outputs are those of state, and the others its row.
struct Chain {
  Chain(std::span<const Op> transforms, const std::string& input, const Type& start) {
    ChainBuilder builder(graph, input + "/", {{{}, graph.add_input(input, start)}});
    builder.add(transforms);
    for (const auto& [name, value] : builder.row()) graph.add_output(name, value);
    // Compiling drops these nodes, unless something that is appended reads them.
    Builder tracer(graph, input + "/geometry");
    if (const Value geometry = trace_geometry(tracer, row()[0].value))
      graph.add_output("geometry", geometry);
  }

  std::span<const GraphOutput> row() const {
    return graph.outputs().subspan(graph.states().size());
  }

  Graph graph;
};

// A result of the chain, and the network's input that it feeds.
struct Link {
  size_t result;
  Value input;
};

std::vector<Link> links_of(const Graph& network, const Chain& chain, std::string_view input,
                           const Bindings& bindings) {
  const std::span<const GraphOutput> row = chain.row();
  for (const auto& [result, target] : bindings) {
    require(std::ranges::count(row, result, &GraphOutput::name) > 0,
            "the transforms give no \"{}\" for input \"{}\"", result, target);
  }
  std::vector<Link> links{{0, open_input(network, input)}};
  for (size_t i = 1; i < row.size(); ++i) {
    const auto bound = bindings.find(row[i].name);
    if (bound == bindings.end() && !input_named(network, row[i].name)) continue;
    const Value target = open_input(network, bound == bindings.end() ? row[i].name : bound->second);
    require(std::ranges::count(links, target, &Link::input) == 0, "input \"{}\" would be fed twice",
            target.name());
    links.push_back({i, target});
  }
  return links;
}

// Nothing checks the old input's extents at run time any more, so they must hold provably.
bool fits(const Type& given, const Type& wanted) {
  if (given.dtype != wanted.dtype || given.kind != wanted.kind) return false;
  return !wanted.shape.is_ranked() ||
         std::ranges::equal(given.shape, wanted.shape,
                            [](const Dim& a, const Dim& b) { return !b.is_constant() || a == b; });
}

// The result as the input takes it: with a batch axis, and quantised.
Value fitted(Graph& network, Value result, Value input) {
  Builder builder(network, input.name() + "/fit");
  Value value = result;
  constexpr size_t rank_of_pictures = 4;
  const size_t rank = input.shape().is_ranked() ? input.shape().rank() : rank_of_pictures;
  if (value.type().is_tensor() && value.shape().rank() + 1 == rank) {
    value = builder.add(Unsqueeze{{0}}, {value});
  }
  const auto quantization = network.quantizations().find(input.name());
  if (quantization != network.quantizations().end() && value.dtype() == DType::f32 &&
      fits({input.dtype(), value.shape(), value.type().kind}, input.type())) {
    value = quantize(builder, value, input.dtype(), quantization->second);
  }
  require(fits(value.type(), input.type()), "the transforms give {}, but input \"{}\" takes {}",
          result.type(), input.name(), input.type());
  return value;
}

// Where the values' extents are unknown, they take over the symbols of the inputs that they feed.
// Rewrites such as the one that recognises attention can then prove what they could before.
void keep_symbols(Graph& network, std::span<const Link> links, std::vector<Value>& values) {
  NameExtents naming{.inputs = 0};
  std::vector<Value> arguments;
  bool is_needed = false;
  const auto add = [&](Value value, const Shape& declared) {
    ++naming.inputs;
    arguments.push_back(value);
    for (size_t axis = 0; axis < declared.rank(); ++axis) {
      naming.extents.push_back(declared[axis]);
      is_needed = is_needed || (declared[axis].is_symbol() && value.shape()[axis].is_unknown());
    }
  };
  const auto is_plain = [](Value value) {
    return value.type().is_tensor() && value.shape().is_ranked();
  };
  if (!std::ranges::all_of(links, is_plain, &Link::input)) return;
  for (size_t i = 0; i < links.size(); ++i) add(values[i], links[i].input.shape());
  for (const Value other : network.inputs()) {
    if (is_plain(other) && std::ranges::count(links, other, &Link::input) == 0) {
      add(other, other.shape());
    }
  }
  if (!is_needed) return;
  const Node node = Builder(network, links[0].input.name() + "/fit").add_node(naming, arguments);
  std::ranges::copy(node.outputs().first(values.size()), values.begin());
}

// `type`, with the symbols of `before` replaced by the constants that `after` has for them.
Type settled(Type type, const Shape& before, const Shape& after) {
  const auto lookup = [&](const std::string& name) {
    for (size_t axis = 0; axis < before.rank(); ++axis) {
      if (before[axis] == Dim::symbol(name) && after[axis].is_constant()) return after[axis];
    }
    return Dim::symbol(name);
  };
  for (size_t axis = 0; axis < type.rank(); ++axis) {
    type.shape[axis] = type.shape[axis].substitute(lookup);
  }
  return type;
}

class Prepending {
 public:
  Prepending(Graph& network, const Chain& chain, std::string_view input, const Bindings& bindings)
      : network_(network), chain_(chain), links_(links_of(network, chain, input, bindings)) {}

  void run() {
    loop_if_needed();
    std::vector<Value> inputs(network_.inputs().begin(), network_.inputs().end());
    const std::vector<Value> row = splice_chain(inputs);
    std::vector<Value> values;
    values.reserve(links_.size());
    for (const auto& [result, input] : links_)
      values.push_back(fitted(network_, row[result], input));
    keep_symbols(network_, links_, values);

    for (size_t i = 0; i < row.size(); ++i) {
      const std::string& name = chain_.row()[i].name;
      if (!name.empty() && row[i].producer()) network_.set_name(row[i], prepared_name(name));
    }
    for (size_t i = 0; i < links_.size(); ++i) feed(links_[i].input, values[i]);
    network_.set_inputs(inputs);
    for (const Node node : network_.nodes()) network_.infer(node);
    for (size_t i = 0; i < links_.size(); ++i) settle(links_[i].input.shape(), values[i].shape());
  }

 private:
  void loop_if_needed() {
    const auto type_of = [&](const Link& link) { return chain_.row()[link.result].value.type(); };
    if (!takes_one_at_a_time(network_, links_[0].input, type_of(links_[0]))) return;
    std::vector<Value> batched;
    for (const Link& link : links_) {
      const size_t rank = type_of(link).rank();
      if (rank == 0 || rank != link.input.shape().rank()) continue;
      // The loop's body is compiled apart, so it has to be told what is known of an item.
      Type item = link.input.type();
      for (size_t axis = 1; axis < rank; ++axis) {
        const Dim given = type_of(link).shape[axis];
        if (given.is_constant() && !item.shape[axis].is_constant()) item.shape[axis] = given;
      }
      network_.set_type(batched.emplace_back(link.input), item);
    }
    run_per_item(network_, batched);
  }

  // Gives the chain's row, and changes `inputs` to those that the graph is to have.
  std::vector<Value> splice_chain(std::vector<Value>& inputs) {
    std::vector<std::string> names;
    for (const Link& link : links_) {
      names.push_back(link.input.name());
      network_.set_name(link.input, {});  // frees the name
    }
    std::vector<Value> arguments;
    for (const Value own : chain_.graph.inputs()) {
      const Value shared = input_named(network_, own.name());
      arguments.push_back(shared ? shared : network_.add_input(own.name(), own.type()));
      if (!shared && arguments.size() > 1) inputs.push_back(arguments.back());
    }
    std::ranges::replace(inputs, links_[0].input, arguments[0]);
    for (size_t i = 0; i < links_.size(); ++i) {
      network_.set_name(links_[i].input, names[i]);
      std::erase(inputs, links_[i].input);
    }

    const std::vector<Value> outputs = network_.splice(chain_.graph, arguments);
    const std::span<const State> states = chain_.graph.states();
    for (size_t i = 0; i < states.size(); ++i) {
      network_.add_output(states[i].output, outputs[i]);
      network_.add_state(states[i]);
    }
    return {outputs.begin() + std::ssize(states), outputs.end()};
  }

  void feed(Value input, Value value) {
    if (value.name().empty()) network_.set_name(value, input.name() + "/prepared");
    network_.replace(input, value);
    network_.quantizations().erase(input.name());
    network_.set_name(input, {});
  }

  // Other inputs learn the batch size.
  void settle(const Shape& before, const Shape& after) {
    for (const Value other : network_.inputs()) {
      const Type type = settled(other.type(), before, after);
      const bool is_state = std::ranges::count(network_.states(), other.name(), &State::input) > 0;
      if (is_state || other.name() == chain_.graph.inputs()[0].name()) continue;
      if (to_string(type) != to_string(other.type())) network_.set_type(other, type);
    }
  }

  Graph& network_;
  const Chain& chain_;
  const std::vector<Link> links_;
};

bool accepts(const Op& transform, const Type& type) {
  try {
    const Chain alone({&transform, 1}, "input", type);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// A transform may take many types, so each start that the first one accepts is rehearsed on a copy.
Chain fitting_chain(const Graph& network, std::string_view input, std::span<const Op> transforms,
                    const Bindings& bindings) {
  const auto rehearse = [&](const Type& start) {
    const bool is_batch = std::ranges::any_of(transforms, gathers);
    Chain chain(transforms, std::string(input), is_batch ? as_batch(start) : start);
    Graph copy = network;
    Prepending(copy, chain, input, bindings).run();
    return chain;
  };
  const std::vector<Type> starts = starting_types(transforms[0], open_input(network, input));
  std::optional<Error> first_error;
  for (const Type& start : starts) {
    if (!accepts(transforms[0], start)) continue;
    try {
      return rehearse(start);
    } catch (const Error& error) {
      if (!first_error) first_error = error;
    }
  }
  if (first_error) throw Error(*first_error);
  const std::vector<Type> own = transforms[0].takes();
  return rehearse(own.empty() ? open_input(network, input).type() : own[0]);  // to raise the reason
}

}  // namespace

void Graph::prepend(std::string_view input, const std::vector<Op>& transforms,
                    const std::map<std::string, std::string>& bindings) {
  within([&] { return source(); },
         [&, name = std::string(input)] {  // a copy, because the edit renames values
           open_input(*this, name);
           if (transforms.empty()) return;
           const Chain chain = fitting_chain(*this, name, transforms, bindings);
           Prepending(*this, chain, name, bindings).run();
         });
}

}  // namespace whimbrel
