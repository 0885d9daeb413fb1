#include "arrays.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>

#include <nanobind/stl/string.h>
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include "whimbrel/error.h"

namespace nb = nanobind;

namespace whimbrel::python {
namespace {

// Keeps an object's memory in place. The last tensor that uses it may die on any thread.
struct View : Py_buffer {
  View() : Py_buffer{} {}
  View(const View&) = delete;
  View& operator=(const View&) = delete;
  ~View() {
    const nb::gil_scoped_acquire gil;
    PyBuffer_Release(this);
  }
};

// The type of a format of the `struct` module, if it is a number in the machine's byte order.
std::optional<DType> element_type(std::string_view format, size_t size) {
  if (format.size() != 1) return std::nullopt;
  const auto is_one_of = [&](std::string_view codes) {
    return codes.find(format[0]) != std::string_view::npos;
  };
  const auto of_size = [&](std::initializer_list<DType> dtypes) -> std::optional<DType> {
    const auto* found = std::ranges::find(dtypes, size, size_of);
    return found == dtypes.end() ? std::nullopt : std::optional(*found);
  };
  if (is_one_of("efd")) return of_size({DType::f32, DType::f64, DType::f16});
  if (is_one_of("bhilq")) return of_size({DType::i64, DType::i32, DType::i16, DType::i8});
  if (is_one_of("BHILQ")) return of_size({DType::u8, DType::u16, DType::u32, DType::u64});
  return is_one_of("?") ? of_size({DType::boolean}) : std::nullopt;
}

// No tensor if the object's memory cannot be used as it lies.
Tensor in_place(nb::handle value) {
  auto view = std::make_shared<View>();
  if (PyObject_GetBuffer(value.ptr(), view.get(), PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return {};
  }
  std::string_view format = view->format;
  if (format.starts_with('<') || format.starts_with('=')) format.remove_prefix(1);
  const std::optional<DType> dtype = element_type(format, view->itemsize);
  const void* data = view->len == 0 ? nullptr : view->buf;
  if (!dtype || reinterpret_cast<uintptr_t>(data) % size_of(*dtype) != 0) return {};
  Extents shape;
  for (int axis = 0; axis < view->ndim; ++axis) shape.push_back(view->shape[axis]);
  return Tensor::borrow(*dtype, shape, data, std::move(view));
}

Tensor copy_strings(nb::handle array) {
  Extents shape;
  for (const nb::handle extent : array.attr("shape")) shape.push_back(nb::cast<int64_t>(extent));
  Tensor tensor(DType::string, shape);
  std::string* next = tensor.data<std::string>();
  for (const nb::handle item : array.attr("flat")) {
    if (nb::bytes bytes; nb::try_cast(item, bytes)) {
      next->assign(bytes.c_str(), bytes.size());
    } else if (!nb::try_cast(item, *next)) {
      throw Error(ErrorCode::invalid, std::string("expected numbers or text, but found ") +
                                          nb::inst_name(item).c_str());
    }
    ++next;
  }
  return tensor;
}

// Not through NumPy, whose strings lose the zero characters at their ends.
Tensor text_of(nb::handle value) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (bytes == nullptr) {
    PyErr_Clear();
    throw Error(ErrorCode::invalid, "expected Unicode text, but found a lone surrogate");
  }
  Tensor text(DType::string, {});
  text.data<std::string>()->assign(bytes, size);
  return text;
}

Tensor to_tensor(nb::handle value, DType expected) {
  if (nb::isinstance<nb::str>(value)) return text_of(value);
  if (Tensor tensor = in_place(value)) return tensor;
  if (nb::isinstance<Tensor>(value)) return nb::cast<Tensor>(value);
  const nb::object array = helper("contiguous")(value, to_string(expected));
  if (Tensor tensor = in_place(array)) return tensor;

  const nb::object dtype = array.attr("dtype");
  const auto name = nb::cast<std::string>(dtype.attr("name"));
  if (name == "bfloat16") {
    const Tensor bits = in_place(array.attr("view")("u2"));
    return {DType::bf16, bits.shape(), bits.buffer()};
  }
  if (nb::cast<std::string>(dtype.attr("kind")).find_first_of("OSTU") == 0) {
    return copy_strings(array);
  }
  throw Error(ErrorCode::invalid, "expected " + to_string(expected) + ", but found " + name);
}

// NumPy has no bf16, which starts as its bits.
int numpy_number(DType dtype) {
  switch (dtype) {
    case DType::boolean: return NPY_BOOL;
    case DType::i8: return NPY_INT8;
    case DType::i16: return NPY_INT16;
    case DType::i32: return NPY_INT32;
    case DType::i64: return NPY_INT64;
    case DType::u8: return NPY_UINT8;
    case DType::u32: return NPY_UINT32;
    case DType::u64: return NPY_UINT64;
    case DType::f16: return NPY_FLOAT16;
    case DType::f32: return NPY_FLOAT32;
    case DType::f64: return NPY_FLOAT64;
    default: return NPY_UINT16;
  }
}

nb::object string_array(const Tensor& tensor) {
  nb::list items;
  nb::list shape;
  for (const std::string& item : tensor.values<std::string>()) items.append(to_str(item));
  for (const int64_t extent : tensor.shape()) shape.append(extent);
  return nb::module_::import_("numpy").attr("array")(items, "O").attr("reshape")(shape);
}

// The base of an array, which keeps its buffer. A capsule would take a second allocation.
struct Owner : PyObject {
  static PyObject* of(const std::shared_ptr<Buffer>& buffer) {
    static std::array slots{PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                            PyType_Slot{}};
    static PyType_Spec spec{"whimbrel._core.Owner", sizeof(Owner), 0,
                            Py_TPFLAGS_DISALLOW_INSTANTIATION, slots.data()};
    static PyObject* type = nullptr;  // under the GIL, and for good
    if (type == nullptr) type = PyType_FromSpec(&spec);
    Owner* self =
        type != nullptr ? PyObject_New(Owner, reinterpret_cast<PyTypeObject*>(type)) : nullptr;
    if (self == nullptr) throw nb::python_error();
    std::construct_at(&self->buffer, buffer);
    return self;
  }

  static void destroy(Owner* self) {
    std::destroy_at(&self->buffer);
    Py_DECREF(Py_TYPE(self));
    PyObject_Free(self);
  }

  std::shared_ptr<Buffer> buffer;
};

nb::object to_array(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) return string_array(tensor);
  if (tensor.buffer()->host() == nullptr) return nb::cast(Tensor(tensor));
  // NumPy's own interface is several times as quick as the buffer protocol or DLPack.
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  const auto array = nb::steal(PyArray_SimpleNewFromData(
      static_cast<int>(tensor.rank()), tensor.shape().begin(), numpy_number(tensor.dtype()),
      tensor.buffer()->host() + tensor.offset()));
  if (!array.is_valid()) throw nb::python_error();
  PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), Owner::of(tensor.buffer()));
  return tensor.dtype() == DType::bf16 ? array.attr("view")(numpy_dtype(DType::bf16)) : array;
}

}  // namespace

nb::object helper(const char* name) { return nb::module_::import_("whimbrel._arrays").attr(name); }

Tensor to_buffer(nb::handle array) {
  if (!nb::isinstance<Tensor>(array)) helper("require_buffer")(array);
  return to_tensor(array, DType::f32);
}

Datum to_datum(nb::handle value, DType expected) {
  if (value.is_none()) return {};
  if (!nb::isinstance<nb::list>(value)) return to_tensor(value, expected);
  Sequence sequence;
  for (const nb::handle item : value) sequence.push_back(to_tensor(item, expected));
  return sequence;
}

nb::object to_python(const Datum& datum) {
  if (datum.empty()) return nb::none();
  if (datum.is_tensor()) return to_array(datum.tensor());
  nb::list arrays;
  for (const Tensor& tensor : datum.sequence()) arrays.append(to_array(tensor));
  return arrays;
}

nb::object numpy_dtype(DType dtype) { return helper("numpy_dtype")(to_string(dtype)); }

nb::str to_str(std::string_view text) {
  PyObject* result = PyUnicode_DecodeUTF8(text.data(), text.size(), "backslashreplace");
  if (result == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(result);
}

}  // namespace whimbrel::python
