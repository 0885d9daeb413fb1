// Types, expressions, and the conversions that several files need.

#include <algorithm>
#include <utility>

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "whimbrel/error.h"
#include "whimbrel/quantization.h"
#include "whimbrel/validate.h"

using namespace nanobind::literals;

namespace whimbrel::python {
namespace {

struct PythonAccessor {
  Shared callable;
  bool needs_data;

  bool operator()(Tensor& tensor) const {
    const nb::gil_scoped_acquire gil;
    const nb::object answer = needs_data ? call_with_copy(tensor) : (*callable)(Type::of(tensor));
    return answer.is_none() || nb::bool_(answer);
  }

  nb::object call_with_copy(Tensor& tensor) const {
    const Tensor copy = tensor.clone();
    nb::object answer = (*callable)(to_python(Datum(copy)));
    if (tensor.dtype() != DType::string) std::ranges::copy(copy.bytes(), tensor.bytes().begin());
    return answer;
  }
};

Type make_type(nb::handle dtype, nb::handle shape) {
  if (shape.is_none()) return {to_dtype(dtype), Shape::unranked()};
  std::vector<Dim> dims;
  for (const nb::handle extent : shape) dims.push_back(to_dim(extent));
  return {to_dtype(dtype), std::move(dims)};
}

void bind_type(nb::module_& module) {
  nb::class_<Type>(module, "Type", "An element type and a shape.")
      .def(nb::new_(&make_type), "dtype"_a, "shape"_a.none())
      .def_prop_ro("dtype", [](const Type& type) { return numpy_dtype(type.dtype); })
      .def_prop_ro("shape", [](const Type& type) { return to_python(type.shape); })
      .def(
          "__eq__", [](const Type& a, const Type& b) { return to_string(a) == to_string(b); },
          nb::is_operator())
      .def("__repr__", [](const Type& type) { return to_str(to_string(type)); });

  module.def(
      "validate_count",
      [](size_t count, size_t least, size_t most, const std::string& what) {
        validate_count(count, least, most, what);
      },
      "count"_a, "least"_a, "most"_a, "what"_a,
      "An error about `what` unless the count is in this range.");
  module.def(
      "validate_rank",
      [](const Type& type, size_t rank, const std::string& what) {
        validate_rank(type, rank, what);
      },
      "type"_a, "rank"_a, "what"_a, "An error about `what` unless the type may have this rank.");
  module.def(
      "validate_element_count",
      [](const Type& type, int64_t count, const std::string& what) {
        validate_element_count(type, count, what);
      },
      "type"_a, "count"_a, "what"_a,
      "An error about `what` unless it may have this many elements.");
  module.def(
      "validate_dtype",
      [](const Type& type, const std::vector<nb::object>& allowed, const std::string& what) {
        std::vector<DType> dtypes(allowed.size());
        std::ranges::transform(allowed, dtypes.begin(), to_dtype);
        validate_dtype(type, dtypes, what);
      },
      "type"_a, "allowed"_a, "what"_a,
      "An error about `what` unless its element type is one of these.");
  module.def(
      "validate_quantization",
      [](const Type& type, std::vector<double> scales, std::vector<int64_t> zero_points,
         int64_t axis, const std::string& what) {
        validate_quantization(type, {std::move(scales), std::move(zero_points), axis}, what);
      },
      "type"_a, "scales"_a, "zero_points"_a, "axis"_a, "what"_a,
      "An error about `what` unless the scales and zero points fit the type.");
}

void bind_expression(nb::module_& module) {
  using X = const Expression&;
  nb::class_<Expression> type(module, "Expression", "A formula over one element of each input.");
  type.def(nb::init_implicit<double>())
      .def_static("input", &Expression::input, "index"_a)
      .def_prop_ro(
          "primitive",
          [](X x) { return to_str(enumerators<Primitive>()[static_cast<size_t>(x.primitive())]); })
      .def_prop_ro("operands",
                   [](X x) { return std::vector(x.operands().begin(), x.operands().end()); })
      .def_prop_ro("input_index", &Expression::input_index)
      .def_prop_ro("constant", &Expression::constant)
      .def("select", [](X condition, X yes, X no) { return select(condition, yes, no); })
      .def("cast", [](X x, nb::handle dtype) { return cast(x, to_dtype(dtype)); })
      // Python's `max`, `and` and `if` would take any formula for true.
      .def("__bool__",
           [](X /*x*/) -> bool {
             throw nb::type_error(
                 "a formula is neither true nor false: use its select, minimum or maximum");
           })
      .def(
          "__eq__", [](X a, X b) { return equal(a, b); }, nb::is_operator())
      .def(
          "__ne__", [](X a, X b) { return equal(equal(a, b), 0); }, nb::is_operator())
      .def("__repr__", [](X x) { return to_string(x); });
  nb::implicitly_convertible<int64_t, Expression>();

  using Unary = std::pair<const char*, Expression (*)(X)>;
  for (const auto& [name, function] :
       {Unary{"__neg__", operator-}, {"__abs__", abs}, {"sqrt", sqrt}, {"exp", exp}, {"log", log},
        {"sin", sin}, {"cos", cos}, {"tanh", tanh}, {"erf", erf}, {"floor", floor},
        {"round", round}, {"atan", atan}, {"log1p", log1p}}) {
    type.def(name, function);
  }
  using Binary = std::pair<const char*, Expression (*)(X, X)>;
  for (const auto& [name, function] :
       {Binary{"minimum", minimum}, {"maximum", maximum}, {"equal", equal}}) {
    type.def(name, function);
  }
  const auto add_operator = [&](const char* name, const char* mirror, Binary::second_type apply) {
    type.def(name, apply, nb::is_operator());
    type.def(mirror, [apply](X a, X b) { return apply(b, a); }, nb::is_operator());
  };
  add_operator("__add__", "__radd__", operator+);
  add_operator("__sub__", "__rsub__", operator-);
  add_operator("__mul__", "__rmul__", operator*);
  add_operator("__truediv__", "__rtruediv__", operator/);
  add_operator("__pow__", "__rpow__", pow);
  add_operator("__lt__", "__gt__", operator<);
  add_operator("__le__", "__ge__", operator<=);
}

}  // namespace

Shared share(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](const nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

DType to_dtype(nb::handle dtype) {
  const auto name = nb::cast<std::string>(helper("type_name")(dtype));
  for (size_t i = 0; i < enumerators<DType>().size(); ++i) {
    if (to_string(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  throw Error(ErrorCode::invalid, "expected an element type such as \"f32\", but found " + name);
}

Dim to_dim(nb::handle extent) {
  if (extent.is_none()) return Dim::unknown();
  if (std::string name; nb::try_cast(extent, name)) return Dim::symbol(name);
  if (int64_t number = 0; nb::try_cast(extent, number)) return number;
  throw Error(ErrorCode::invalid,
              std::string("expected an integer, a name or None as an extent, but found ") +
                  nb::repr(extent).c_str());
}

nb::object to_python(const Dim& dim) {
  if (dim.is_constant()) return nb::int_(dim.value());
  return dim.is_unknown() ? nb::none() : nb::object(to_str(to_string(dim)));
}

nb::object to_python(const Shape& shape) {
  if (!shape.is_ranked()) return nb::none();
  nb::list dims;
  for (const Dim& dim : shape) dims.append(to_python(dim));
  return nb::tuple(dims);
}

Tensor to_constant(nb::handle value, DType expected) {
  return to_datum(helper("contiguous")(value, to_string(expected)), expected).tensor().clone();
}

Accessor to_accessor(nb::handle callable) {
  if (callable.is_none()) return {};
  if (PyCallable_Check(callable.ptr()) == 0) throw nb::type_error("an accessor must be callable");
  const bool needs_data{nb::bool_(nb::getattr(callable, "needs_data", nb::bool_(true)))};
  return {PythonAccessor{share(callable), needs_data}, needs_data};
}

nb::object to_python(const Accessor* accessor) {
  const auto* held = accessor != nullptr ? accessor->access.target<PythonAccessor>() : nullptr;
  return held != nullptr ? *held->callable : nb::none();
}

void bind_types(nb::module_& module) {
  bind_type(module);
  bind_expression(module);
}

}  // namespace whimbrel::python
