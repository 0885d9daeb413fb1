// The extension module whimbrel._core, its error, and its plain records.

#include <array>

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "whimbrel/error.h"
#include "whimbrel/limits.h"
#include "whimbrel/model.h"
#include "whimbrel/version.h"

namespace whimbrel::python {
namespace {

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
  nb::class_<Quantization>(module, "Quantization",
                           "Integers stand for (integer - zero point) * scale. Each list has one "
                           "number, or one for each position along `axis`.")
      .def_ro("scales", &Quantization::scales)
      .def_ro("zero_points", &Quantization::zero_points)
      .def_ro("axis", &Quantization::axis)
      .def("__repr__", [](const Quantization& self) {
        return nb::str("Quantization(scales={}, zero_points={}, axis={})")
            .format(self.scales, self.zero_points, self.axis);
      });

  nb::class_<Port>(module, "Port", "An input or output of a model.")
      .def_ro("quantization", &Port::quantization, "None unless its integers are quantised.")
      .def_prop_ro("name", text(&Port::name))
      .def_prop_ro(
          "shape", [](const Port& port) { return to_python(port.type.shape); },
          "Numbers, names of symbols, or None for unknown. None if the rank is unknown.")
      .def_prop_ro("dtype", [](const Port& port) { return numpy_dtype(port.type.dtype); })
      .def_prop_ro(
          "type", [](const Port& port) { return to_str(to_string(port.type)); },
          "Such as 'f32[batch,1000]' or 'sequence<u8[?]>'.")
      .def("__repr__",
           [](const Port& port) { return to_str(port.name + ": " + to_string(port.type)); });

  nb::class_<Placement>(module, "Placement", "What runs one part of a model.")
      .def_ro("id", &Placement::id)
      .def_prop_ro("name", text(&Placement::name))
      .def_prop_ro("op", text(&Placement::op))
      .def_prop_ro("backend", text(&Placement::backend))
      .def_prop_ro("kernel", text(&Placement::kernel))
      .def_prop_ro("reason", text(&Placement::reason))
      .def("__repr__", [](const Placement& part) {
        return to_str(part.name + ": " + part.op + " on " + part.backend + ", " + part.kernel);
      });

  const auto fetch = [](const Tensor& tensor) { return to_python(Datum(tensor.clone())); };
  nb::class_<Tensor>(module, "DeviceTensor", "A result in a device's memory, which runs can take.")
      .def_prop_ro("shape", [](const Tensor& tensor) { return to_python(Shape(tensor.shape())); })
      .def_prop_ro("dtype", [](const Tensor& tensor) { return numpy_dtype(tensor.dtype()); })
      .def("numpy", fetch, "A copy on the host.")
      .def("__array__",
           [=](const Tensor& tensor, const nb::args&, const nb::kwargs&) { return fetch(tensor); })
      .def("__repr__", [](const Tensor& tensor) {
        return "DeviceTensor(" + to_string(Type::of(tensor)) + ")";
      });

  nb::class_<Timing>(module, "Timing", "How long one workload took.")
      .def_ro("placement", &Timing::placement)
      .def_prop_ro("types", text(&Timing::types))
      .def_ro("seconds", &Timing::seconds)
      .def_ro("start", &Timing::start)
      .def_ro("flops", &Timing::flops)
      .def_ro("bytes", &Timing::bytes);

  nb::class_<WorkloadInfo>(module, "WorkloadInfo", "All that a model knows of one workload.")
      .def_ro("placement", &WorkloadInfo::placement)
      .def_prop_ro("sources", [](const WorkloadInfo& info) { return to_python(info.sources); })
      .def_ro("op", &WorkloadInfo::op)
      .def_ro("inputs", &WorkloadInfo::inputs)
      .def_ro("outputs", &WorkloadInfo::outputs)
      .def_ro("epilogue", &WorkloadInfo::epilogue);
}

}  // namespace
}  // namespace whimbrel::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace whimbrel::python;
  // A callback that refers to its own graph or model lives until the interpreter ends.
  nb::set_leak_warnings(false);
  module.attr("__version__") = whimbrel::version;
  module.def("limits", whimbrel::limits, "What models and media may ask of this process, by name.");
  module.def("set_limit", whimbrel::set_limit, nb::arg("name"), nb::arg("value"),
             "Changes one of `limits()`, for all threads and models.");
  bind_error(module);
  bind_types(module);
  bind_operators(module);
  bind_graph(module);
  bind_records(module);
  bind_model(module);
  bind_executor(module);
  bind_serving(module);
  bind_opencl(module);
  bind_signatures(module);
  bind_tools(module);
}
