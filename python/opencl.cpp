// The module whimbrel.opencl.

#include "whimbrel/opencl.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

using namespace nanobind::literals;

namespace whimbrel::python {

void bind_opencl([[maybe_unused]] nb::module_& module) {
#ifdef WHIMBREL_OPENCL
  using opencl::DeviceInfo;
  nb::class_<DeviceInfo>(module, "DeviceInfo",
                         "An OpenCL device. `backend` is the name that picks it.")
      .def_ro("backend", &DeviceInfo::backend)
      .def_ro("name", &DeviceInfo::name)
      .def_ro("platform", &DeviceInfo::platform)
      .def_ro("driver", &DeviceInfo::driver)
      .def_ro("is_gpu", &DeviceInfo::is_gpu)
      .def_ro("has_tensor_cores", &DeviceInfo::has_tensor_cores)
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes);
  module.def("devices", opencl::devices, "The OpenCL devices, GPUs first.");
  module.def(
      "to_device",
      [](nb::handle array, const std::string& backend) {
        return to_python(Datum(opencl::to_device(to_datum(array, DType::f32).tensor(), backend)));
      },
      "array"_a, "backend"_a = "opencl", "A copy that models on the device can read and write.");
  module.def("allocated_bytes", opencl::allocated_bytes, "backend"_a = "opencl",
             "The size of all buffers that Whimbrel holds on the device.");
#endif
}

}  // namespace whimbrel::python
