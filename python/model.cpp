// Model and Context, and the functions that make a model.

#include "whimbrel/model.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "whimbrel/chain.h"
#include "whimbrel/error.h"
#include "whimbrel/read.h"

using namespace nanobind::literals;

namespace whimbrel::python {
namespace {

// A model, and the names of its ports as Python strings, so that a run makes none.
class PyModel {
 public:
  explicit PyModel(Model compiled) : model(std::move(compiled)) {
    for (size_t i = 0; i < model.inputs().size(); ++i) {
      input_positions_[to_str(model.inputs()[i].name)] = i;
    }
    for (const Port& port : model.outputs()) output_names_.push_back(to_str(port.name));
  }

  // Converts the inputs, and calls `body` on them without the GIL.
  template <class Body>
  auto call(nb::handle mapping, Body body) const {
    const nb::dict given =
        nb::isinstance<nb::dict>(mapping) ? nb::borrow<nb::dict>(mapping) : as_dict(mapping);
    std::vector<NamedInput> inputs;
    std::vector<std::string> unknown_names;
    inputs.reserve(given.size());
    for (const auto [name, value] : given) {
      if (PyObject* position = PyDict_GetItem(input_positions_.ptr(), name.ptr())) {
        inputs.push_back(convert(model.inputs()[PyLong_AsSize_t(position)], value));
      } else {
        unknown_names.emplace_back(nb::str(name).c_str());
      }
    }
    // The runtime words the refusal of these.
    for (const std::string& name : unknown_names) inputs.insert(inputs.begin(), {name, {}});
    const nb::gil_scoped_release released;
    return body(std::span<const NamedInput>(inputs));
  }

  template <class Runner>
  nb::dict run(Runner& runner, nb::handle mapping) const {
    const Outputs outputs = call(mapping, [&](auto inputs) { return runner.run(inputs); });
    nb::dict arrays;
    for (size_t i = 0; i < outputs.size(); ++i) {
      arrays[output_names_[i]] = to_python(outputs.datum(i));
    }
    return arrays;
  }

  Model model;

 private:
  static nb::dict as_dict(nb::handle mapping) {
    if (!nb::hasattr(mapping, "keys")) {
      throw Error(ErrorCode::invalid,
                  std::string("expected a dict from input names to arrays, but found ") +
                      nb::inst_name(mapping).c_str());
    }
    nb::dict copy;
    copy.update(mapping);
    return copy;
  }

  static NamedInput convert(const Port& port, nb::handle value) {
    try {
      return {port.name, to_datum(value, port.type.dtype)};
    } catch (const Error& error) {
      throw Error(error.code(), "input \"" + port.name + "\": " + error.what());
    }
  }

  nb::dict input_positions_;
  std::vector<nb::str> output_names_;
};

struct PyContext {
  const PyModel* owner;  // kept alive by Python
  Context context;
};

Graph read_source(nb::handle source, const std::string& signature) {
  if (PyObject_CheckBuffer(source.ptr()) != 0) {
    const Tensor contents = to_datum(source, DType::u8).tensor();
    const nb::gil_scoped_release released;
    return read(contents.bytes(), signature);
  }
  std::filesystem::path path;
  if (!nb::try_cast(source, path)) throw nb::type_error("the model must be a path or bytes");
  const nb::gil_scoped_release released;
  return read(path, signature);
}

// Python's passes work on a Graph object of their own, whose handles may outlive the call.
Graph rewritten(Graph graph, const std::vector<nb::callable>& passes) {
  if (passes.empty()) return graph;
  const PyGraph shared{std::make_shared<Graph>(std::move(graph))};
  shared.graph->fill_constants();
  for (const nb::callable& pass : passes) pass(PyGraph(shared));
  return *shared.graph;
}

using Names = std::vector<std::string>;
using Objects = std::map<std::string, nb::object>;

// A Python number takes the type of the input that it stands for.
std::map<std::string, Tensor> to_constants(const Graph& graph, const Objects& objects) {
  std::map<std::string, Tensor> constants;
  for (const auto& [name, object] : objects) {
    const auto input = std::ranges::find(graph.inputs(), name, &Value::name);
    constants[name] =
        to_datum(object, input != graph.inputs().end() ? input->dtype() : DType::f32).tensor();
  }
  return constants;
}

// Defines a function of the `leading` arguments and the options. `make_graph` takes the former;
// `finish` takes the graph and the options.
template <class... Leading>
void def_with_options(nb::module_& module, const char* name, const char* doc, auto make_graph,
                      auto finish, const auto&... leading) {
  const Options defaults;
  module.def(
      name,
      [=](Leading... arguments, Names backends, int threads, std::string precision,
          const std::vector<nb::callable>& passes, Names disabled, Names extra,
          std::map<std::string, int64_t> shapes, const Objects& constants,
          std::map<std::string, std::string> state) {
        Graph graph = rewritten(make_graph(arguments...), passes);
        const Options options{.backends = std::move(backends),
                              .threads = threads,
                              .precision = std::move(precision),
                              .disabled_passes = std::move(disabled),
                              .extra_outputs = std::move(extra),
                              .shapes = std::move(shapes),
                              .constants = to_constants(graph, constants),
                              .state = std::move(state)};
        return finish(std::move(graph), options);
      },
      leading..., "backends"_a = defaults.backends, "threads"_a = defaults.threads,
      "precision"_a = defaults.precision, "passes"_a = nb::tuple(),
      "disabled_passes"_a = nb::tuple(), "extra_outputs"_a = nb::tuple(), "shapes"_a = nb::dict(),
      "constants"_a = nb::dict(), "state"_a = nb::dict(), doc);
}

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

Graph read_prepared(nb::handle source, const std::optional<std::string>& pre,
                    const std::string& signature) {
  Graph graph = read_source(source, signature);
  if (pre && graph.inputs().empty()) throw Error(ErrorCode::invalid, "the model has no input");
  if (pre) graph.prepend(graph.inputs()[0].name(), parse_chain(*pre));
  return graph;
}

PyModel make_workload(const Op& op, const nb::sequence& inputs, Names backends, int threads) {
  std::vector<Descriptor> descriptors;
  for (const nb::handle input : inputs) {
    const DType dtype = descriptors.empty() ? DType::f32 : descriptors[0].type.dtype;
    descriptors.push_back(nb::isinstance<Type>(input) ? Descriptor{nb::cast<Type>(input)}
                                                      : Descriptor::of(to_constant(input, dtype)));
  }
  return PyModel(compile_workload(op, descriptors, {std::move(backends), threads}));
}

// The function gets a copy of the tensor, which it may keep.
DebugCallback to_debug_callback(nb::handle callable) {
  if (callable.is_none()) return {};
  return [function = share(callable)](const Placement& part, size_t output, const Tensor& tensor) {
    const nb::gil_scoped_acquire gil;
    (*function)(Placement(part), output, to_python(Datum(tensor.clone())));
  };
}

void bind_binding(nb::module_& module) {
  nb::class_<Binding>(module, "Binding", "What a context keeps for one input or output.")
      .def_prop_rw(
          "buffer", [](const Binding& self) { return to_python(Datum(self.buffer)); },
          [](Binding& self, nb::handle array) {
            self.buffer = array.is_none() ? Tensor() : to_buffer(array);
          },
          nb::for_setter(nb::arg("array").none()))
      .def_prop_rw(
          "accessor", [](const Binding& self) { return to_python(&self.accessor); },
          [](Binding& self, nb::handle callable) { self.accessor = to_accessor(callable); },
          nb::for_setter(nb::arg("callable").none()))
      .def("call_accessor", &Binding::call_accessor)
      .def("extract_accessor", [](Binding& self) {
        const Accessor accessor = self.extract_accessor();
        return to_python(&accessor);
      });
}

std::vector<Tensor> to_buffers(const std::vector<nb::object>& arrays) {
  std::vector<Tensor> tensors(arrays.size());
  std::ranges::transform(arrays, tensors.begin(), to_buffer);
  return tensors;
}

void bind_context(nb::module_& module) {
  using Self = PyContext&;
  using Arrays = const std::vector<nb::object>&;
  const nb::call_guard<nb::gil_scoped_release> released;
  nb::class_<PyContext>(module, "Context", "One caller's working memory and state.")
      .def(
          "run", [](Self self, nb::handle inputs) { return self.owner->run(self.context, inputs); },
          "inputs"_a, "Like Model.run. State is kept for the next run, if this one succeeds.")
      .def(
          "profile",
          [](Self self, nb::handle inputs) {
            return self.owner->call(inputs, [&](auto all) { return self.context.profile(all); });
          },
          "inputs"_a, "Runs once, and times each workload.")
      .def(
          "input", [](Self self, std::string_view name) { return &self.context.input(name); },
          nb::rv_policy::reference_internal)
      .def(
          "output", [](Self self, std::string_view name) { return &self.context.output(name); },
          nb::rv_policy::reference_internal)
      .def(
          "bind",
          [](Self self, Arrays inputs, Arrays outputs) {
            const std::array buffers{to_buffers(inputs), to_buffers(outputs)};
            // Another thread may be planning, and waiting for the GIL in a custom operator.
            without_gil([&] { self.context.bind(buffers[0], buffers[1]); });
          },
          "inputs"_a, "outputs"_a, "Sets the arrays that `execute` reads and writes.")
      .def(
          "execute", [](Self self) { self.context.execute(); }, released)
      .def(
          "stream", [](Self self, size_t ahead) { return self.context.stream(ahead); }, released,
          "ahead"_a = 0,
          "Runs from accessors to accessors until one gives False. Gives the number of runs.")
      .def(
          "set_debug_callback",
          [](Self self, nb::handle callback, std::optional<uint64_t> workload) {
            self.context.set_debug_callback(to_debug_callback(callback), workload);
          },
          "callback"_a.none(), "workload"_a = nb::none())
      .def_prop_ro("working_bytes", [](Self self) { return self.context.working_bytes(); });
}

void bind_functions(nb::module_& module) {
  const auto copy = [](const PyGraph& source) { return *source.graph; };
  const auto to_model = [](Graph graph, const Options& options) {
    return PyModel(without_gil([&] { return compile(std::move(graph), options); }));
  };
  const auto to_graph = [](Graph graph, const Options& options) {
    return PyGraph{std::make_shared<Graph>(optimize(std::move(graph), options))};
  };
  def_with_options<nb::handle, const std::optional<std::string>&, const std::string&>(
      module, "load",
      "Compiles a model from a path or from bytes. `pre` is a preset or a chain of transforms to "
      "put before the first input.",
      read_prepared, to_model, "model"_a, nb::kw_only(), "pre"_a = nb::none(), "signature"_a = "");
  def_with_options<const PyGraph&>(module, "compile", "Compiles a copy of the graph.", copy,
                                   to_model, "graph"_a, nb::kw_only());
  def_with_options<const PyGraph&>(module, "optimize", "The graph as `compile` would run it.", copy,
                                   to_graph, "graph"_a, nb::kw_only());

  const Options defaults;
  module.def(
      "read",
      [](nb::handle source, const std::string& signature) {
        return PyGraph{std::make_shared<Graph>(read_source(source, signature))};
      },
      "model"_a, nb::kw_only(), "signature"_a = "",
      "Reads a graph from a path or from bytes. `signature` chooses a TFLite model's entry point.");
  module.def("compile_workload", make_workload, "op"_a, "inputs"_a, nb::kw_only(),
             "backends"_a = defaults.backends, "threads"_a = defaults.threads,
             "A model of one operator. Each input is a Type, or the contents of a constant.");
  module.def("pass_names", pass_names, "backends"_a = defaults.backends);
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_binding(module);
  bind_context(module);
  nb::class_<PyModel>(module, "Model", "A compiled network, which threads may share.")
      .def_prop_ro("inputs", [](const PyModel& self) { return self.model.inputs(); })
      .def_prop_ro("outputs", [](const PyModel& self) { return self.model.outputs(); })
      .def_prop_ro("metadata",
                   [](const PyModel& self) {
                     nb::dict entries;
                     for (const auto& [key, value] : self.model.metadata()) {
                       entries[to_str(key)] = to_str(value);
                     }
                     return entries;
                   })
      .def(
          "placement", [](const PyModel& self) { return self.model.placement(); },
          "One item for each workload, in the order of execution.")
      .def("workloads", [](const PyModel& self) { return self.model.workloads(); })
      .def(
          "with_debug_callback",
          [](const PyModel& self, nb::handle callback, std::optional<uint64_t> workload) {
            return PyModel(self.model.with_debug_callback(to_debug_callback(callback), workload));
          },
          "callback"_a.none(), "workload"_a = nb::none(),
          "The same compiled model, calling callback(placement, output, array) as it runs.")
      .def(
          "context", [](const PyModel& self) { return PyContext{&self, self.model.context()}; },
          nb::keep_alive<0, 1>())
      .def(
          "run",
          [](const PyModel& self, nb::handle inputs) { return self.run(self.model, inputs); },
          "inputs"_a, "Takes a dict of arrays by name, and gives one in the model's order.");
  bind_functions(module);
}

}  // namespace whimbrel::python
