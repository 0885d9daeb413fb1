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

#include "py_model.h"
#include "whimbrel/error.h"
#include "whimbrel/read.h"
#include "whimbrel/save.h"
#include "whimbrel/specialize.h"

using namespace nanobind::literals;

namespace whimbrel::python {
namespace {

struct PyContext {
  const PyModel* owner;  // kept alive by Python
  Context context;
};

Graph read_source(nb::handle source, const std::string& signature, const std::vector<Op>& custom) {
  if (PyObject_CheckBuffer(source.ptr()) != 0) {
    const Tensor contents = to_datum(source, DType::u8).tensor();
    const nb::gil_scoped_release released;
    return read(contents.bytes(), signature, custom);
  }
  std::filesystem::path path;
  if (!nb::try_cast(source, path)) throw nb::type_error("the model must be a path or bytes");
  const nb::gil_scoped_release released;
  return read(path, signature, custom);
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
using Paths = std::vector<std::filesystem::path>;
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

// The function takes a number of bytes, and gives a writable buffer or None.
Allocator to_allocator(nb::handle callable) {
  if (callable.is_none()) return {};
  return [function = share(callable)](size_t bytes) -> std::shared_ptr<Buffer> {
    constexpr size_t alignment = 64;
    const nb::gil_scoped_acquire gil;
    const nb::object given = (*function)(bytes + alignment);
    if (given.is_none()) return nullptr;
    Tensor memory = to_buffer(nb::module_::import_("numpy").attr("frombuffer")(given, "u1"));
    const size_t skipped = -reinterpret_cast<uintptr_t>(memory.bytes().data()) % alignment;
    return Buffer::borrow(memory.bytes().subspan(std::min(skipped, memory.byte_size())),
                          memory.buffer());
  };
}

// Defines a function of the `leading` arguments and the options. `make_graph` takes the former;
// `finish` takes the graph, the options and the former.
template <class... Leading>
void def_with_options(nb::module_& module, const char* name, const char* doc, auto make_graph,
                      auto finish, const auto&... leading) {
  const Options defaults;
  module.def(
      name,
      [=](Leading... arguments, Names backends, int threads, std::string precision,
          const std::vector<nb::callable>& passes, Names disabled, Names extra_outputs,
          Names extra_inputs, std::map<std::string, int64_t> shapes, const Objects& constants,
          std::map<std::string, std::string> state, Paths plugins,
          std::map<std::string, std::string> hints, bool tune, bool keep_on_device,
          nb::handle allocator, size_t memory_limit, bool savable) {
        Graph graph = rewritten(make_graph(arguments...), passes);
        const Options options{.backends = std::move(backends),
                              .threads = threads,
                              .precision = std::move(precision),
                              .disabled_passes = std::move(disabled),
                              .extra_outputs = std::move(extra_outputs),
                              .extra_inputs = std::move(extra_inputs),
                              .shapes = std::move(shapes),
                              .constants = to_constants(graph, constants),
                              .state = std::move(state),
                              .plugins = std::move(plugins),
                              .hints = std::move(hints),
                              .tune = tune,
                              .keep_on_device = keep_on_device,
                              .allocator = to_allocator(allocator),
                              .memory_limit = memory_limit,
                              .savable = savable};
        return finish(std::move(graph), options, arguments...);
      },
      leading..., "backends"_a = defaults.backends, "threads"_a = defaults.threads,
      "precision"_a = defaults.precision, "passes"_a = nb::tuple(),
      "disabled_passes"_a = nb::tuple(), "extra_outputs"_a = nb::tuple(),
      "extra_inputs"_a = nb::tuple(), "shapes"_a = nb::dict(), "constants"_a = nb::dict(),
      "state"_a = nb::dict(), "plugins"_a = nb::tuple(), "hints"_a = nb::dict(), "tune"_a = false,
      "keep_on_device"_a = false, "allocator"_a = nb::none(), "memory_limit"_a = 0,
      "savable"_a = true, doc);
}

// A saved model holds the effect of the other options.
nb::object options_to_reload(const Options& options) {
  if (options.allocator) return nb::none();
  return nb::module_::import_("builtins")
      .attr("dict")("backends"_a = options.backends, "threads"_a = options.threads,
                    "precision"_a = options.precision,
                    "disabled_passes"_a = options.disabled_passes, "plugins"_a = options.plugins,
                    "tune"_a = options.tune, "keep_on_device"_a = options.keep_on_device,
                    "memory_limit"_a = options.memory_limit);
}

// Transforms go around the specialised graph, because they loop a model with state over frames.
PyModel compile_between(Graph graph, Options options, nb::handle pre, nb::handle post) {
  if (!pre.is_none()) {
    graph =
        specialize(graph, {std::exchange(options.shapes, {}), std::exchange(options.constants, {}),
                           std::exchange(options.state, {})});
    if (graph.inputs().empty()) throw Error(ErrorCode::invalid, "the model has no input");
    graph.prepend(graph.inputs()[0].name(), to_transforms(pre));
  }
  if (!post.is_none()) graph.append({}, to_transforms(post));
  return PyModel(without_gil([&] { return compile(std::move(graph), options); }),
                 options_to_reload(options));
}

PyModel make_workload(const Op& op, const nb::sequence& inputs, Names backends, int threads) {
  std::vector<Descriptor> descriptors;
  for (const nb::handle input : inputs) {
    const DType dtype = descriptors.empty() ? DType::f32 : descriptors[0].type.dtype;
    descriptors.push_back(nb::isinstance<Type>(input) ? Descriptor{nb::cast<Type>(input)}
                                                      : Descriptor::of(to_constant(input, dtype)));
  }
  const Options options{std::move(backends), threads};
  return PyModel(compile_workload(op, descriptors, options), options_to_reload(options));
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
      .def("call_accessor", &Binding::call_accessor, "Calls the accessor on the buffer.")
      .def(
          "extract_accessor",
          [](Binding& self) {
            const Accessor accessor = self.extract_accessor();
            return to_python(&accessor);
          },
          "Takes the accessor away, and gives it.");
}

std::vector<Tensor> to_buffers(const std::vector<nb::object>& arrays) {
  std::vector<Tensor> tensors(arrays.size());
  std::ranges::transform(arrays, tensors.begin(), to_buffer);
  return tensors;
}

nb::dict state_of(const PyContext& self) {
  nb::dict arrays;
  for (const auto& [name, tensor] : self.context.state())
    arrays[to_str(name)] = to_python(Datum(tensor));
  return arrays;
}

void set_state(PyContext& self, const Objects& arrays) {
  const std::vector<Port>& ports = self.owner->model.states();
  std::map<std::string, Tensor> state;
  for (const auto& [name, array] : arrays) {
    const auto port = std::ranges::find(ports, name, &Port::name);
    state[name] = to_constant(array, port != ports.end() ? port->type.dtype : DType::f32);
  }
  self.context.set_state(state);
}

nb::list run_batch(const PyModel& self, const nb::iterable& items) {
  std::vector<Feed> feeds;
  // A generator may fill the same arrays again, so its items are copied as they come.
  const bool is_whole = nb::isinstance<nb::list>(items) || nb::isinstance<nb::tuple>(items);
  const nb::object snapshot = nb::module_::import_("whimbrel._serving").attr("snapshot");
  for (const nb::handle item : items)
    feeds.push_back(self.feed(is_whole ? nb::borrow(item) : snapshot(item)));
  nb::list results;
  for (const Outputs& outputs : without_gil([&] { return self.model.run_batch(feeds); })) {
    results.append(self.to_dict(outputs));
  }
  return results;
}

void bind_context(nb::module_& module) {
  using Self = PyContext&;
  using Arrays = const std::vector<nb::object>&;
  const nb::call_guard<Released> released;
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
          nb::rv_policy::reference_internal, "The buffer and accessor of this input.")
      .def(
          "output", [](Self self, std::string_view name) { return &self.context.output(name); },
          nb::rv_policy::reference_internal, "The buffer and accessor of this output.")
      .def(
          "bind",
          [](Self self, Arrays inputs, Arrays outputs) {
            const std::array buffers{to_buffers(inputs), to_buffers(outputs)};
            // Another thread may be planning, and waiting for the GIL in a custom operator.
            without_gil([&] { self.context.bind(buffers[0], buffers[1]); });
          },
          "inputs"_a, "outputs"_a, "Sets the arrays that `execute` reads and writes.")
      .def(
          "execute", [](Self self) { self.context.execute(); }, released,
          "Runs from the inputs' buffers into those of the outputs.")
      .def(
          "stream", [](Self self, size_t ahead) { return self.context.stream(ahead); }, released,
          "ahead"_a = 0,
          "Runs from accessors to accessors until one gives False. Gives the number of runs.")
      .def(
          "set_debug_callback",
          [](Self self, nb::handle callback, std::optional<uint64_t> workload) {
            self.context.set_debug_callback(to_debug_callback(callback), workload);
          },
          "callback"_a.none(), "workload"_a = nb::none(),
          "Calls callback(placement, output, array) after each workload, or after the one of this "
          "id.")
      .def("state", state_of, "Copies of the state, by name.")
      .def("set_state", set_state, "state"_a, "Copies these arrays into the state.")
      .def(
          "reset_state", [](Self self) { self.context.reset_state(); },
          "Back to the state of a new context.")
      .def(
          "trim", [](Self self) { self.context.trim(); },
          "Frees its working memory until the next run.")
      .def_prop_ro(
          "working_bytes", [](Self self) { return self.context.working_bytes(); },
          "What it holds for intermediate results.");
}

void bind_functions(nb::module_& module) {
  const auto copy = [](const PyGraph& source) { return *source.graph; };
  const auto to_model = [](Graph graph, const Options& options, const PyGraph& /*source*/) {
    return compile_between(std::move(graph), options, nb::none(), nb::none());
  };
  const auto to_graph = [](Graph graph, const Options& options, const PyGraph& /*source*/) {
    return PyGraph{std::make_shared<Graph>(optimize(std::move(graph), options))};
  };
  def_with_options<nb::handle, nb::handle, nb::handle, const std::string&, const std::vector<Op>&>(
      module, "load",
      "Compiles a model from a path or from bytes. `pre` and `post` are transforms to put before "
      "the first input and after the first output.",
      [](nb::handle source, nb::handle /*pre*/, nb::handle /*post*/, const auto&... more) {
        return read_source(source, more...);
      },
      [](Graph graph, const Options& options, nb::handle /*source*/, nb::handle pre,
         nb::handle post,
         const auto&...) { return compile_between(std::move(graph), options, pre, post); },
      "model"_a, nb::kw_only(), "pre"_a = nb::none(), "post"_a = nb::none(), "signature"_a = "",
      "operators"_a = nb::tuple());
  def_with_options<const PyGraph&>(module, "compile", "Compiles a copy of the graph.", copy,
                                   to_model, "graph"_a, nb::kw_only());
  def_with_options<const PyGraph&>(module, "optimize", "The graph as `compile` would run it.", copy,
                                   to_graph, "graph"_a, nb::kw_only());

  const Options defaults;
  module.def(
      "read",
      [](nb::handle source, const std::string& signature, const std::vector<Op>& custom) {
        return PyGraph{std::make_shared<Graph>(read_source(source, signature, custom))};
      },
      "model"_a, nb::kw_only(), "signature"_a = "", "operators"_a = nb::tuple(),
      "Reads a graph from a path or from bytes. `signature` chooses a TFLite model's entry point.");
  module.def("compile_workload", make_workload, "op"_a, "inputs"_a, nb::kw_only(),
             "backends"_a = defaults.backends, "threads"_a = defaults.threads,
             "A model of one operator. Each input is a Type, or the contents of a constant.");
  module.def("available_backends", available_backends, "plugins"_a = nb::tuple(),
             "The back ends that can start here, with those of these plug-ins.");
  module.def(
      "save",
      [](const PyGraph& source, const std::filesystem::path& path) { save(*source.graph, path); },
      "graph"_a, "path"_a, "Writes a .whim file, whole or not at all.");
  module.def("pass_names", pass_names, "backends"_a = defaults.backends,
             "The built-in rewrites, in the order in which they run.");
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_binding(module);
  bind_context(module);
  nb::class_<PyModel>(module, "Model", "A compiled network, which threads may share.")
      .def_prop_ro(
          "inputs", [](const PyModel& self) { return self.model.inputs(); },
          "Without those that carry state.")
      .def_prop_ro(
          "outputs", [](const PyModel& self) { return self.model.outputs(); },
          "Without those that carry state.")
      .def_prop_ro(
          "states", [](const PyModel& self) { return self.model.states(); },
          "The inputs that a context feeds.")
      .def_prop_ro(
          "widens_batches", [](const PyModel& self) { return self.model.widens_batches(); },
          "Whether `run_batch` joins its items.")
      .def("__reduce__",
           [](const PyModel& self) {
             return nb::module_::import_("whimbrel._pickling")
                 .attr("reduce")(nb::find(self), self.options);
           })
      .def("run_batch", run_batch, "items"_a, "What `run` would give for each of the items.")
      .def(
          "stream",
          [](const PyModel& self, nb::handle items, nb::handle prepare, int workers, bool errors) {
            return nb::module_::import_("whimbrel._serving")
                .attr("stream")(nb::find(self), items, prepare, workers, errors);
          },
          "items"_a, "prepare"_a = nb::none(), nb::kw_only(), "workers"_a = 2,
          "return_errors"_a = false,
          "Yields the outputs for each item, in order, while later ones are read, prepared and "
          "run. "
          "An item that fails raises, or with `return_errors` yields its exception.")
      .def(
          "trim", [](const PyModel& self) { self.model.trim(); }, "Frees the memory of past runs.")
      .def(
          "save",
          [](const PyModel& self, const std::filesystem::path& path, bool packed) {
            without_gil([&] { self.model.save(path, packed); });
          },
          "path"_a, nb::kw_only(), "packed"_a = true, "Writes a .whim file, whole or not at all.")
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
      .def(
          "workloads", [](const PyModel& self) { return self.model.workloads(); },
          "Like `placement`, with each one's operator and types.")
      .def(
          "with_debug_callback",
          [](const PyModel& self, nb::handle callback, std::optional<uint64_t> workload) {
            return PyModel(self.model.with_debug_callback(to_debug_callback(callback), workload));
          },
          "callback"_a.none(), "workload"_a = nb::none(),
          "The same compiled model, calling callback(placement, output, array) as it runs.")
      .def(
          "context", [](const PyModel& self) { return PyContext{&self, self.model.context()}; },
          nb::keep_alive<0, 1>(), "Working memory and state for one caller.")
      .def(
          "run",
          [](const PyModel& self, nb::handle inputs) { return self.run(self.model, inputs); },
          "inputs"_a,
          "Takes a dict of arrays, numbers, texts, bytes, paths or Pillow images by name, and "
          "gives a dict of arrays in the model's order.");
  bind_functions(module);
}

}  // namespace whimbrel::python
