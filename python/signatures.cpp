// The entry points of a TFLite file, for whimbrel.Interpreter.

#include "whimbrel/signatures.h"

#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace whimbrel::python {

void bind_signatures(nb::module_& module) {
  using Self = const SignatureTensor&;
  nb::class_<SignatureTensor>(module, "SignatureTensor", "An input or output, as its file has it.")
      .def_prop_ro("name", [](Self self) { return to_str(self.name); })
      .def_prop_ro("alias", [](Self self) { return to_str(self.alias); })
      .def_ro("index", &SignatureTensor::index)
      .def_ro("shape", &SignatureTensor::shape);
  nb::class_<Signature>(module, "Signature", "An entry point of a TFLite model.")
      .def_prop_ro("key", [](const Signature& self) { return to_str(self.key); })
      .def_ro("inputs", &Signature::inputs, nb::rv_policy::copy)
      .def_ro("outputs", &Signature::outputs, nb::rv_policy::copy);
  module.def(
      "read_signatures",
      [](const nb::bytes& file) {
        return read_signatures({static_cast<const std::byte*>(file.data()), file.size()});
      },
      "The first subgraph, whose key is empty, and then each signature.");
}

}  // namespace whimbrel::python
