// Operators, from the table and their field lists: no code here knows any one of them.

#include "whimbrel/operators.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "whimbrel/error.h"

using namespace nanobind::literals;

namespace whimbrel::python {
namespace {

// An operator that Python functions define.
struct Custom {
  std::string name;
  int64_t serial = 0;  // tells apart those of one name, which would be merged as duplicates
  WHIMBREL_OPERATOR(Custom, name, serial)
  size_t outputs = 1;
  Shared infer_types;
  Shared compute_arrays;

  static constexpr Traits traits{.max_inputs = any_number, .any_rank = true};
  size_t output_count() const { return outputs; }

  std::vector<Type> infer(const Inputs& in) const {
    const nb::gil_scoped_acquire gil;
    nb::list types;
    for (size_t i = 0; i < in.size(); ++i) types.append(Type(in[i]));
    std::vector<Type> results;
    if (!nb::try_cast(call(infer_types, types), results)) refuse("`infer` must give a Type");
    return results;
  }

  // The functions get copies: they could write into their arguments, or keep them.
  void evaluate(InTensors in, OutTensors out) const {
    const nb::gil_scoped_acquire gil;
    nb::list arrays;
    for (const Tensor& tensor : in) arrays.append(to_python(Datum(tensor.clone())));
    const nb::tuple results = call(compute_arrays, arrays);
    if (results.size() != out.size()) refuse("`evaluate` must give an array for each output");
    for (size_t i = 0; i < out.size(); ++i) {
      const Tensor result = to_constant(results[i], out[i].dtype());
      if (result.dtype() != out[i].dtype() || result.shape() != out[i].shape() ||
          result.dtype() == DType::string) {
        refuse("`evaluate` gave " + to_string(Type::of(result)) + ", but `infer` promised " +
               to_string(Type::of(out[i])));
      }
      std::ranges::copy(result.bytes(), out[i].bytes().begin());
    }
  }

  // A failed check goes on as an Error, so that the graph names the node.
  nb::tuple call(const Shared& function, const nb::list& arguments) const {
    try {
      const nb::object result = (*function)(*arguments);
      const bool is_several = nb::isinstance<nb::tuple>(result) || nb::isinstance<nb::list>(result);
      return is_several ? nb::tuple(result) : nb::make_tuple(result);
    } catch (const nb::python_error& error) {
      if (!error.matches(nb::module_::import_("whimbrel._core").attr("Error"))) throw;
      refuse(nb::str(error.value()).c_str());
    }
  }

  [[noreturn]] void refuse(const std::string& reason) const {
    throw Error(ErrorCode::invalid, name + ": " + reason);
  }
};

struct ToPython {
  nb::object operator()(const auto& value) const { return nb::cast(value, nb::rv_policy::copy); }
  nb::object operator()(DType dtype) const { return to_str(to_string(dtype)); }
  nb::object operator()(const std::vector<Dim>& dims) const { return to_python(Shape(dims)); }
  nb::object operator()(const std::shared_ptr<const Op>& op) const { return (*this)(*op); }
  nb::object operator()(const Subgraph& graph) const {
    return graph ? nb::cast(PyGraph{std::make_shared<Graph>(*graph)}) : nb::none();
  }
};

// Converts `value` to the kind of what an attribute holds now.
struct FromPython {
  nb::handle value;

  template <class T>
  Field::Content operator()(const T& /*kind*/) const {
    return nb::cast<T>(value);
  }
  // One number stands for a list of one.
  template <class T>
    requires std::is_arithmetic_v<T>
  Field::Content operator()(const std::vector<T>& /*kind*/) const {
    T number{};
    return nb::try_cast(value, number) ? std::vector{number} : nb::cast<std::vector<T>>(value);
  }
  Field::Content operator()(DType /*kind*/) const { return to_dtype(value); }
  Field::Content operator()(const std::vector<Dim>& /*kind*/) const {
    std::vector<Dim> dims;
    for (const nb::handle extent : value) dims.push_back(to_dim(extent));
    return dims;
  }
  Field::Content operator()(const std::shared_ptr<const Op>& /*kind*/) const {
    return std::make_shared<const Op>(nb::cast<const Op&>(value));
  }
  Field::Content operator()(const Subgraph& /*kind*/) const {
    return std::make_shared<const Graph>(*nb::cast<const PyGraph&>(value).graph);
  }
};

Op with_attributes(Op op, const nb::dict& attributes) {
  for (const auto [key, value] : attributes) {
    const auto name = nb::cast<std::string>(key);
    const FieldList fields = op.fields();
    const auto field = std::ranges::find(fields, name, &Field::name);
    try {
      // `with` words the refusal of an unknown name.
      op = op.with(name, field == fields.end() ? Field::Content()
                                               : std::visit(FromPython{value}, field->content));
    } catch (const nb::cast_error&) {
      throw Error(ErrorCode::invalid, std::string(op.name()) + ": expected a value like " +
                                          to_string(*field) + ", but found " +
                                          nb::repr(value).c_str());
    }
  }
  return op;
}

// Arguments are the attributes in order, or else a path if the operator is built from a file.
Op with_arguments(Op op, const nb::args& arguments, const nb::kwargs& named) {
  const auto refuse = [&](const std::string& reason) {
    throw Error(ErrorCode::invalid, std::string(op.name()) + ": " + reason);
  };
  size_t next = 0;
  if (op.is_built_from_file() && !arguments.empty()) {
    const nb::object path = arguments[next++];
    op = op.from_file(nb::str(nb::handle(path)).c_str());
  }
  nb::dict in_order;
  for (const Field& field : op.fields()) {
    if (next == arguments.size()) break;
    const nb::str name = to_str(field.name);
    if (named.contains(name)) refuse(std::string(field.name) + " is given twice");
    in_order[name] = arguments[next++];
  }
  if (next < arguments.size()) refuse("expected at most " + std::to_string(next) + " arguments");
  return with_attributes(with_attributes(op, in_order), named);
}

// A vocabulary would fill the screen.
std::string abridged(const Op& op) {
  constexpr size_t longest = 1000;
  const std::string text = to_string(op);
  return text.size() <= longest ? text : text.substr(0, longest) + "...)";
}

nb::dict attributes_of(const Op& op) {
  nb::dict attributes;
  for (const Field& field : op.fields()) {
    attributes[to_str(field.name)] = std::visit(ToPython{}, field.content);
  }
  return attributes;
}

nb::dict choices_of(const Op& op) {
  nb::dict choices;
  for (const Field& field : op.fields()) {
    const std::vector<std::string> names(field.choices.begin(), field.choices.end());
    if (!names.empty()) choices[to_str(field.name)] = to_python(names);
  }
  return choices;
}

Op make_custom(std::string name, const nb::callable& infer, const nb::callable& evaluate,
               size_t outputs) {
  static std::atomic<int64_t> count;
  if (outputs == 0) throw Error(ErrorCode::invalid, name + ": expected at least one output");
  return Custom{std::move(name), ++count, outputs, share(infer), share(evaluate)};
}

}  // namespace

void bind_operators(nb::module_& module) {
  nb::class_<Op>(module, "Op", "An operator with its attributes.")
      .def_prop_ro("name", [](const Op& op) { return to_str(op.name()); })
      .def_prop_ro("attributes", attributes_of)
      .def_prop_ro("choices", choices_of, "The names that each enumerated attribute takes.")
      .def("__call__", with_arguments, "A copy with these attributes, in order or by name.")
      .def("__repr__", [](const Op& op) { return to_str(abridged(op)); });
  module.def("operators", operators, "One of each built-in operator, with default attributes.");
  module.def("custom_op", make_custom, "name"_a, "infer"_a, "evaluate"_a, "outputs"_a = 1,
             "An operator from two functions: of its inputs' types, and of its input arrays.");
}

}  // namespace whimbrel::python
