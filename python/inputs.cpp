// Inputs that are not arrays yet.

#include <nanobind/stl/string.h>

#include "bindings.h"

namespace whimbrel::python {

bool is_plain_input(nb::handle value) {
  return PyObject_CheckBuffer(value.ptr()) != 0 || value.is_none() ||
         nb::isinstance<nb::int_>(value) || nb::isinstance<nb::float_>(value);
}

Datum to_input(nb::handle value, const Type& expected) {
  const bool is_text = nb::isinstance<nb::str>(value) && expected.dtype == DType::string;
  const bool is_sequence = expected.kind == Kind::sequence;
  if (!is_sequence && (is_text || is_plain_input(value))) return to_datum(value, expected.dtype);
  const nb::object adapt = nb::module_::import_("whimbrel._inputs").attr("adapt");
  return to_datum(adapt(value, to_string(expected.dtype), to_python(expected.shape), is_sequence),
                  expected.dtype);
}

}  // namespace whimbrel::python
