#pragma once

// What the files of the extension module share.

#include <memory>
#include <string>
#include <vector>

#include <nanobind/nanobind.h>

#include "arrays.h"
#include "whimbrel/graph.h"

namespace whimbrel::python {

namespace nb = nanobind;

void bind_types(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_model(nb::module_& module);
void bind_executor(nb::module_& module);
void bind_serving(nb::module_& module);
void bind_opencl(nb::module_& module);
void bind_signatures(nb::module_& module);
void bind_tools(nb::module_& module);

/// Its values, nodes and edges share the graph, and so keep it alive.
struct PyGraph {
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  bool allows_expanded_dims = false;
};

/// A Python object that C++ may copy and drop without the GIL.
using Shared = std::shared_ptr<const nb::object>;
Shared share(nb::handle object);

/// From a name such as "f32", or from a NumPy type.
DType to_dtype(nb::handle dtype);
/// From a number, the name of a symbol, or None for unknown.
Dim to_dim(nb::handle extent);
nb::object to_python(const Dim& dim);
/// None if the rank is unknown.
nb::object to_python(const Shape& shape);

/// Whether it is an array, bytes, a number or None, which mean the same to any input.
bool is_plain_input(nb::handle value);
/// Like `to_datum`, and also from a path or a Pillow image where the type can take one.
Datum to_input(nb::handle value, const Type& expected);

/// A copy of an array, list or number, which takes the type `expected`.
Tensor to_constant(nb::handle value, DType expected = DType::f32);

/// From a transform, a function, a chain's text or path, or a list of these, which may nest.
std::vector<Op> to_transforms(nb::handle given);

/// From a callable or None, and back. The callable gets a copy of the tensor, which it may keep;
/// what it writes there is copied back. One whose `needs_data` is false gets only the type.
Accessor to_accessor(nb::handle callable);
nb::object to_python(const Accessor* accessor);

inline nb::list to_python(const std::vector<std::string>& names) {
  nb::list list;
  for (const std::string& name : names) list.append(to_str(name));
  return list;
}

}  // namespace whimbrel::python
