#pragma once

// Between Python objects and tensors, without a copy wherever the layout allows.

#include <string_view>

#include <nanobind/nanobind.h>

#include "whimbrel/datum.h"

namespace whimbrel::python {

/// An array, bytes or a number gives a tensor, a list a sequence, and None nothing. `expected` is
/// the type that a Python number takes.
Datum to_datum(nanobind::handle value, DType expected);

/// The array's own memory. An error if it is not writable, or would have to be copied.
Tensor to_buffer(nanobind::handle array);

nanobind::object to_python(const Datum& datum);

/// A function of whimbrel._arrays.
nanobind::object helper(const char* name);

nanobind::object numpy_dtype(DType dtype);

/// Text from a model file need not be valid UTF-8; other bytes are shown as escapes.
nanobind::str to_str(std::string_view text);

}  // namespace whimbrel::python
