// Graph, with its values, nodes and edges.

#include <algorithm>
#include <utility>

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "whimbrel/error.h"

using namespace nanobind::literals;

namespace whimbrel::python {
namespace {

template <class T>
struct Handle {
  std::shared_ptr<Graph> graph;
  T item;
};

using PyValue = const Handle<Value>&;
using PyNode = const Handle<Node>&;
using PyEdge = const Handle<Use>&;

// None for a value or node that is absent.
template <class T>
nb::object wrap(const auto& owner, T item) {
  if constexpr (!std::is_same_v<T, Use>) {
    if (!item) return nb::none();
  }
  return nb::cast(Handle<T>{owner.graph, item});
}

nb::list wrap_all(const auto& owner, const auto& items) {
  nb::list list;
  for (const auto& item : items) list.append(wrap(owner, item));
  return list;
}

template <class T>
nb::class_<Handle<T>> bind_handle(nb::module_& module, const char* name, const char* doc) {
  using Self = const Handle<T>&;
  nb::class_<Handle<T>> type(module, name, doc);
  type.def_prop_ro("id", [](Self self) { return self.item.id(); })
      .def(
          "__eq__", [](Self a, Self b) { return a.item == b.item; }, nb::is_operator())
      .def("__hash__", [](Self self) { return self.item.id(); });
  return type;
}

// A Python number takes the type of the first input.
nb::object add(const PyGraph& self, const Op& op, const nb::args& arguments, std::string name,
               const Handle<Node>* replacing) {
  if (replacing != nullptr && replacing->graph != self.graph) {
    throw Error(ErrorCode::invalid, "the node to replace belongs to another graph");
  }
  std::vector<Value> inputs;
  for (const nb::handle argument : arguments) {
    const DType dtype = inputs.empty() || !inputs[0] ? DType::f32 : inputs[0].dtype();
    if (argument.is_none()) {
      inputs.emplace_back();
    } else if (nb::isinstance<Handle<Value>>(argument)) {
      inputs.push_back(nb::cast<PyValue>(argument).item);
    } else {
      inputs.push_back(self.graph->add_constant(to_constant(argument, dtype)));
    }
  }
  Builder builder = replacing != nullptr ? Builder(*self.graph, replacing->item)
                                         : Builder(*self.graph, std::move(name));
  const Node node = builder.allow_expanded_dims(self.allows_expanded_dims).add_node(op, inputs);
  if (node.outputs().size() == 1) return wrap(self, node.output());
  return nb::tuple(wrap_all(self, node.outputs()));
}

void add_output(const PyGraph& self, std::string name, PyValue value, const Type* declared) {
  if (value.graph != self.graph) {
    throw Error(ErrorCode::invalid, "the value does not belong to this graph");
  }
  // A run gives a dict, which would keep only one of them.
  if (std::ranges::count(self.graph->outputs(), name, &GraphOutput::name) > 0) {
    throw Error(ErrorCode::invalid, "there is already an output \"" + name + "\"");
  }
  Builder builder(*self.graph, name);
  builder.allow_expanded_dims(self.allows_expanded_dims);
  self.graph->add_output(std::move(name),
                         declared != nullptr ? builder.declare(value.item, *declared) : value.item);
}

void bind_value(nb::module_& module) {
  bind_handle<Value>(module, "Value", "An input, a constant, or an output of a node.")
      .def_prop_rw(
          "name", [](PyValue self) { return to_str(self.item.name()); },
          [](PyValue self, std::string name) { self.graph->set_name(self.item, std::move(name)); })
      .def_prop_rw(
          "type", [](PyValue self) { return self.item.type(); },
          [](PyValue self, const Type& type) { self.graph->set_type(self.item, type); })
      .def_prop_rw(
          "constant",
          [](PyValue self) {
            const Tensor& contents = self.item.constant();
            return to_python(contents ? Datum(contents.clone()) : Datum());
          },
          [](PyValue self, nb::handle array) {
            self.graph->set_constant(self.item, to_constant(array, self.item.dtype()));
          },
          "A copy of its contents, or None if they are not constant.")
      .def("set_buffer",
           [](PyValue self, nb::handle bytes) {
             self.graph->set_buffer(self.item,
                                    to_datum(bytes, DType::u8).tensor().clone().buffer());
           })
      .def("map", [](PyValue self) { return to_python(Datum(self.graph->map(self.item))); })
      .def("unmap", [](PyValue self) { self.graph->unmap(self.item); })
      .def_prop_rw(
          "accessor", [](PyValue self) { return to_python(self.graph->accessor(self.item)); },
          [](PyValue self, nb::handle callable) {
            self.graph->set_accessor(self.item, to_accessor(callable));
          },
          nb::for_setter(nb::arg("callable").none()))
      .def("extract_accessor",
           [](PyValue self) {
             const Accessor accessor = self.graph->extract_accessor(self.item);
             return to_python(&accessor);
           })
      .def("call_accessor", [](PyValue self) { return self.graph->call_accessor(self.item); })
      .def_prop_ro("producer", [](PyValue self) { return wrap(self, self.item.producer()); })
      .def_prop_ro("edges", [](PyValue self) { return wrap_all(self, self.item.uses()); })
      .def("__repr__", [](PyValue self) {
        return to_str("\"" + self.item.name() + "\" " + to_string(self.item.type()));
      });
}

void bind_node_and_edge(nb::module_& module) {
  bind_handle<Node>(module, "Node", "One application of an operator.")
      .def_prop_ro("name", [](PyNode self) { return to_str(self.item.name()); })
      .def_prop_ro("op", [](PyNode self) { return self.item.op(); })
      .def_prop_ro("inputs", [](PyNode self) { return wrap_all(self, self.item.inputs()); })
      .def_prop_ro("outputs", [](PyNode self) { return wrap_all(self, self.item.outputs()); })
      .def_prop_ro("edges",
                   [](PyNode self) {
                     std::vector<Use> edges(self.item.inputs().size());
                     for (size_t i = 0; i < edges.size(); ++i) edges[i] = {self.item, i};
                     return wrap_all(self, edges);
                   })
      .def_prop_ro("backend", [](PyNode self) { return self.item.backend(); })
      .def_prop_ro("sources", [](PyNode self) { return to_python(self.item.sources()); })
      .def_prop_ro("is_removed", [](PyNode self) { return self.item.is_removed(); })
      .def("__repr__", [](PyNode self) { return to_str(to_string(self.item)); });

  bind_handle<Use>(module, "Edge", "One input of a node.")
      .def_prop_ro("node", [](PyEdge self) { return wrap(self, self.item.node); })
      .def_prop_ro("input", [](PyEdge self) { return self.item.input; })
      .def_prop_ro("value", [](PyEdge self) { return wrap(self, self.item.value()); })
      .def("connect",
           [](PyEdge self, PyValue value) { self.graph->connect(self.item, value.item); })
      .def("disconnect", [](PyEdge self) { self.graph->disconnect(self.item); });
}

}  // namespace

void bind_graph(nb::module_& module) {
  bind_value(module);
  bind_node_and_edge(module);
  using Self = const PyGraph&;
  nb::class_<PyGraph>(module, "Graph", "A network. An edit that fails changes nothing.")
      .def(nb::new_([](bool allow) { return PyGraph{.allows_expanded_dims = allow}; }),
           nb::kw_only(), "allow_expanded_dims"_a = false)
      .def(
          "copy",
          [](Self self) {
            return PyGraph{std::make_shared<Graph>(*self.graph), self.allows_expanded_dims};
          },
          "A graph that later edits of this one do not change.")
      .def(
          "add_input",
          [](Self self, std::string name, const Type& type) {
            return wrap(self, self.graph->add_input(std::move(name), type));
          },
          "name"_a, "type"_a, "Gives the value that a run feeds under this name.")
      .def(
          "add_constant",
          [](Self self, nb::handle array, std::string name) {
            return wrap(self, self.graph->add_constant(to_constant(array), std::move(name)));
          },
          "array"_a, "name"_a = "", "Gives a value that holds a copy of the array.")
      .def("add", add, "op"_a, "inputs"_a, "name"_a = "", "replacing"_a = nb::none(),
           "Gives the new node's output, or a tuple of several. Arrays, lists and numbers among "
           "the inputs become constants, and None leaves one out.")
      .def("add_output", add_output, "name"_a, "value"_a, "declared"_a = nb::none(),
           "Makes the value an output. An error unless it fits the type `declared`.")
      .def(
          "add_state",
          [](Self self, std::string input, std::string output, nb::handle initial) {
            self.graph->add_state({std::move(input), std::move(output), to_constant(initial)});
          },
          "input"_a, "output"_a, "initial"_a,
          "Feeds the input from that output of a context's previous run.")
      .def(
          "prepend",
          [](Self self, const std::string& input, nb::handle transforms,
             const std::map<std::string, std::string>& bindings) {
            self.graph->prepend(input, to_transforms(transforms), bindings);
          },
          "input"_a, "transforms"_a, "bindings"_a = nb::dict(),
          "Puts transforms before an input. `bindings` leads their named results to other inputs.")
      .def(
          "append",
          [](Self self, const std::vector<std::string>& outputs, nb::handle transforms) {
            self.graph->append(outputs, to_transforms(transforms));
          },
          "outputs"_a, "transforms"_a,
          "Replaces these outputs, or else the first, with what the transforms make of them.")
      .def_prop_ro("inputs", [](Self self) { return wrap_all(self, self.graph->inputs()); })
      .def_prop_ro("outputs",
                   [](Self self) {
                     nb::dict outputs;
                     for (const GraphOutput& output : self.graph->outputs()) {
                       outputs[to_str(output.name)] = wrap(self, output.value);
                     }
                     return outputs;
                   })
      .def_prop_ro("nodes", [](Self self) { return wrap_all(self, self.graph->nodes()); })
      .def_prop_ro("edges", [](Self self) { return wrap_all(self, self.graph->edges()); })
      .def(
          "find",
          [](Self self, const std::string& name) { return wrap(self, self.graph->find(name)); },
          "The value of this name, or the output of the node of this name.")
      .def(
          "replace",
          [](Self self, PyValue from, PyValue to) { self.graph->replace(from.item, to.item); },
          "Makes all that reads the first value read the second.")
      .def(
          "remove_unused", [](Self self) { self.graph->remove_unused(); },
          "Drops what no output depends on.")
      .def(
          "validate", [](Self self) { self.graph->validate(); },
          "An error if the graph cannot be compiled as it stands.")
      .def(
          "to_dot", [](Self self) { return to_str(to_dot(*self.graph)); },
          "The graph as text for Graphviz.");
}

}  // namespace whimbrel::python
