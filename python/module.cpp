// The extension module whimbrel._core.

#include <array>
#include <optional>
#include <utility>

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "whimbrel/chain.h"
#include "whimbrel/error.h"
#include "whimbrel/model.h"
#include "whimbrel/read.h"
#include "whimbrel/version.h"

namespace nb = nanobind;
using namespace nb::literals;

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

Graph read_source(nb::handle source) {
  if (PyObject_CheckBuffer(source.ptr()) != 0) {
    const Tensor contents = to_datum(source, DType::u8).tensor();
    const nb::gil_scoped_release released;
    return read(contents.bytes());
  }
  std::filesystem::path path;
  if (!nb::try_cast(source, path)) throw nb::type_error("the model must be a path or bytes");
  const nb::gil_scoped_release released;
  return read(path);
}

PyModel load_model(nb::handle source, std::vector<std::string> backends, int threads,
                   std::string precision, const std::optional<std::string>& pre) {
  Graph graph = read_source(source);
  return PyModel([&] {
    const nb::gil_scoped_release released;
    if (pre && graph.inputs().empty()) throw Error(ErrorCode::invalid, "the model has no input");
    if (pre) graph.prepend(graph.inputs()[0].name(), parse_chain(*pre));
    return compile(std::move(graph), {std::move(backends), threads, std::move(precision)});
  }());
}

nb::object shape_of(const Port& port) {
  if (!port.type.shape.is_ranked()) return nb::none();
  nb::list dims;
  for (const Dim& dim : port.type.shape) {
    if (dim.is_constant()) {
      dims.append(dim.value());
    } else {
      dims.append(dim.is_unknown() ? nb::none() : nb::object(to_str(to_string(dim))));
    }
  }
  return nb::tuple(dims);
}

void bind_error(nb::module_& module) {
  const nb::object type = nb::steal(PyErr_NewExceptionWithDoc(
      "whimbrel.Error", "A failure. Its `code` is invalid, unsupported, io or limit.", nullptr,
      nullptr));
  module.attr("Error") = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* payload) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& error) {
          constexpr std::array codes{"invalid", "unsupported", "io", "limit"};
          const nb::handle type(static_cast<PyObject*>(payload));
          const nb::object raised = type(to_str(error.what()));
          raised.attr("code") = codes.at(static_cast<size_t>(error.code()));
          PyErr_SetObject(type.ptr(), raised.ptr());
        }
      },
      type.inc_ref().ptr());
}

template <class Record>
auto text(std::string Record::* member) {
  return [member](const Record& record) { return to_str(record.*member); };
}

void bind_records(nb::module_& module) {
  nb::class_<Port>(module, "Port", "An input or output of a model.")
      .def_prop_ro("name", text(&Port::name))
      .def_prop_ro("shape", shape_of,
                   "Numbers, names of symbols, or None for unknown. None if the rank is unknown.")
      .def_prop_ro("dtype", [](const Port& port) { return numpy_dtype(port.type.dtype); })
      .def_prop_ro(
          "type", [](const Port& port) { return to_str(to_string(port.type)); },
          "Such as 'f32[batch,1000]' or 'sequence<u8[?]>'.")
      .def("__repr__",
           [](const Port& port) { return to_str(port.name + ": " + to_string(port.type)); });

  nb::class_<Placement>(module, "Placement", "What runs one part of a model.")
      .def_prop_ro("name", text(&Placement::name))
      .def_prop_ro("op", text(&Placement::op))
      .def_prop_ro("backend", text(&Placement::backend))
      .def_prop_ro("kernel", text(&Placement::kernel))
      .def("__repr__", [](const Placement& part) {
        return to_str(part.name + ": " + part.op + " on " + part.backend + ", " + part.kernel);
      });

  nb::class_<Timing>(module, "Timing", "How long one workload took.")
      .def_ro("placement", &Timing::placement)
      .def_prop_ro("types", text(&Timing::types))
      .def_ro("seconds", &Timing::seconds);
}

void bind_context(nb::module_& module) {
  nb::class_<PyContext>(module, "Context", "One caller's working memory and state.")
      .def(
          "run",
          [](PyContext& self, nb::handle inputs) { return self.owner->run(self.context, inputs); },
          "inputs"_a, "Like Model.run. State is kept for the next run, if this one succeeds.")
      .def(
          "profile",
          [](PyContext& self, nb::handle inputs) {
            return self.owner->call(inputs, [&](auto all) { return self.context.profile(all); });
          },
          "inputs"_a, "Runs once, and times each workload.");
}

void bind_model(nb::module_& module) {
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
      .def(
          "context", [](const PyModel& self) { return PyContext{&self, self.model.context()}; },
          nb::keep_alive<0, 1>())
      .def(
          "run",
          [](const PyModel& self, nb::handle inputs) { return self.run(self.model, inputs); },
          "inputs"_a, "Takes a dict of arrays by name, and gives one in the model's order.");

  const Options defaults;
  module.def("load", load_model, "model"_a, nb::kw_only(), "backends"_a = defaults.backends,
             "threads"_a = defaults.threads, "precision"_a = defaults.precision,
             "pre"_a = nb::none(),
             "Compiles a model from a path or from bytes. `pre` is a preset or a chain of "
             "transforms to put before the first input.");
}

}  // namespace
}  // namespace whimbrel::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  module.attr("__version__") = whimbrel::version;
  whimbrel::python::bind_error(module);
  whimbrel::python::bind_records(module);
  whimbrel::python::bind_context(module);
  whimbrel::python::bind_model(module);
}
