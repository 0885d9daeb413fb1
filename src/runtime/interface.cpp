#include "runtime/interface.h"

#include <algorithm>
#include <map>

#include "core/text.h"
#include "whimbrel/suggestion.h"

namespace whimbrel {
namespace {

bool is_expression(const Dim& dim) {
  return !dim.is_constant() && !dim.is_symbol() && !dim.is_unknown();
}

// Rewrites rely on extents such as 2*n too. A symbol that has no axis of its own takes its value
// from the first that is linear in it.
void check_expressions(std::span<const Port> ports, std::span<const Datum*> given) {
  std::map<std::string, Dim> values;
  const auto value_of = [&](const std::string& name) {
    return values.contains(name) ? values[name] : Dim::symbol(name);
  };
  for (const bool of_expressions : {false, true}) {
    for (size_t i = 0; i < ports.size(); ++i) {
      const Type& type = ports[i].type;
      for (size_t axis = 0; axis < type.rank() && type.is_tensor(); ++axis) {
        if (is_expression(type.shape[axis]) != of_expressions) continue;
        const int64_t extent = given[i]->tensor().shape()[axis];
        const Dim dim = type.shape[axis].substitute(value_of);
        if (const std::vector<std::string> open = dim.symbols(); open.size() == 1) {
          const Dim start = dim.substitute([](const std::string&) { return Dim(0); });
          const Dim step = (dim - start) / Dim::symbol(open[0]);
          if (step.is_constant()) values[open[0]] = max((extent - start) / step, 0);
        }
        require(may_equal(dim.substitute(value_of), extent),
                "axis {} of input \"{}\" is {}, which cannot be {} with these inputs", axis,
                ports[i].name, type.shape[axis], extent);
      }
    }
  }
}

}  // namespace

bool fits(const Tensor& tensor, const Type& type) {
  const auto may_be = [](const Dim& dim, int64_t extent) {
    return !dim.is_constant() || dim.value() == extent;
  };
  return tensor && tensor.dtype() == type.dtype &&
         (!type.shape.is_ranked() || std::ranges::equal(type.shape, tensor.shape(), may_be));
}

size_t position_of(std::span<const Port> ports, std::string_view name, std::string_view what) {
  const auto port = std::ranges::find(ports, name, &Port::name);
  if (port == ports.end()) {
    fail("there is no {} \"{}\"{}; there are {}", what, name, suggestion(name, ports, &Port::name),
         join(ports, ", ", std::mem_fn(&Port::name)));
  }
  return port - ports.begin();
}

std::vector<NamedInput> named_inputs(const Feed& feed) {
  std::vector<NamedInput> inputs;
  inputs.reserve(feed.size());
  for (const auto& [name, datum] : feed) inputs.push_back({name, datum});
  return inputs;
}

Interface::Interface(const Graph& graph) {
  const auto port_of = [&](const std::string& name, Value value) {
    const auto found = graph.quantizations().find(name);
    if (found == graph.quantizations().end()) return Port{name, value.type()};
    validate_quantization(value.type(), found->second, fmt::format("\"{}\"", name));
    return Port{name, value.type(), found->second};
  };
  NameIndex fed;
  NameIndex feeding;
  fed.of(graph.states(), &State::input);
  feeding.of(graph.states(), &State::output);
  std::map<std::string, Axis> first_use;
  for (const Value input : graph.inputs()) {
    const size_t position = all_inputs_.size();
    all_inputs_.push_back(port_of(input.name(), input));
    if (!fed.contains(input.name())) {
      inputs.push_back(all_inputs_.back());
      const Accessor* source = graph.accessor(input);
      // A rewrite may have led an output, with its sink, to this input.
      const auto is_its_sink = [&](const GraphOutput& output) { return &output.sink == source; };
      const bool has_source =
          source != nullptr &&
          (!input.is_graph_output() || std::ranges::none_of(graph.outputs(), is_its_sink));
      input_bindings.push_back({.accessor = has_source ? *source : Accessor()});
    }
    for (size_t axis = 0; axis < input.shape().rank() && input.type().is_tensor(); ++axis) {
      if (!input.shape()[axis].is_symbol()) continue;
      const auto [first, is_new] =
          first_use.emplace(to_string(input.shape()[axis]), Axis{position, axis});
      if (!is_new) ties_.push_back({first->second, {position, axis}});
    }
  }
  input_names_.of(all_inputs_, &Port::name);
  for (size_t position = 0; position < graph.outputs().size(); ++position) {
    const GraphOutput& output = graph.outputs()[position];
    const auto state = graph.states().begin() + feeding.find(output.name);
    if (state == graph.states().end()) {
      outputs.push_back(port_of(output.name, output.value));
      output_bindings.push_back({.accessor = output.sink});
      output_positions.push_back(position);
    } else {
      const size_t input = input_names_.find(state->input);
      states.push_back({input, position, state->initial});
      state_inputs.push_back(all_inputs_[input]);
    }
  }
}

void Interface::arrange(std::span<const NamedInput> given, std::span<const Datum*> arranged) const {
  auto next = all_inputs_.begin();
  for (const NamedInput& input : given) {
    // Most callers keep the model's order.
    const bool is_next = next != all_inputs_.end() && next->name == input.name;
    const auto port = is_next ? next : all_inputs_.begin() + input_names_.find(input.name);
    if (port == all_inputs_.end()) {
      std::string hint = suggestion(input.name, inputs, &Port::name);
      if (hint.empty())
        hint =
            " (weights that a file lists as inputs are constants, unless extra_inputs names them)";
      fail("there is no input \"{}\"{}; the model takes {}", input.name, hint,
           inputs.empty() ? "none" : join(inputs, ", ", [](const Port& known) {
             return fmt::format("\"{}\" {}", known.name, known.type);
           }));
    }
    const Datum*& place = arranged[port - all_inputs_.begin()];
    require(place == nullptr, "input \"{}\" is given twice, or carries state", input.name);
    place = &input.datum;
    next = port + 1;
  }
  for (size_t position = 0; position < arranged.size(); ++position)
    check(position, arranged[position]);
  for (const Tie& tie : ties_) check(tie, arranged);
  const auto has_expression = [](const Port& port) {
    return std::ranges::any_of(port.type.shape, is_expression);
  };
  if (std::ranges::any_of(all_inputs_, has_expression)) check_expressions(all_inputs_, arranged);
}

void Interface::check(size_t position, const Datum* datum) const {
  const auto& [name, type, quantization] = all_inputs_[position];
  if (datum == nullptr || datum->empty()) {
    return require(type.optional, "input \"{}\" is missing: it must be {}", name, type);
  }
  require(datum->is_sequence() == (type.kind == Kind::sequence),
          "input \"{}\" must be {}, but is a {}", name, type,
          datum->is_sequence() ? "sequence" : "tensor");
  for (const Tensor& tensor :
       datum->is_sequence() ? std::span(datum->sequence()) : std::span(&datum->tensor(), 1)) {
    if (!fits(tensor, type))
      fail("input \"{}\" must be {}, but is {}", name, type, Type::of(tensor));
    require(tensor.buffer()->host() != nullptr || datum->is_tensor(),
            "input \"{}\" is a sequence, which must be on the host", name);
  }
}

void Interface::check(const Tie& tie, std::span<const Datum*> arranged) const {
  const auto [a, b] = tie;
  const int64_t first = arranged[a.input]->tensor().shape()[a.axis];
  const int64_t second = arranged[b.input]->tensor().shape()[b.axis];
  require(first == second,
          "\"{}\" is {} on axis {} of input \"{}\", but {} on axis {} of input \"{}\"",
          all_inputs_[a.input].type.shape[a.axis], first, a.axis, all_inputs_[a.input].name, second,
          b.axis, all_inputs_[b.input].name);
}

}  // namespace whimbrel
