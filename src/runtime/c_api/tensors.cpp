// Tensors, and the lists of them that runs take and give.

#include <algorithm>

#include "core/name_index.h"
#include "runtime/c_api/handles.h"

using namespace whimbrel;
using namespace whimbrel::c_api;

namespace {

DType dtype_from(whimbrel_dtype dtype) {
  static_assert(static_cast<int>(DType::string) == WHIMBREL_STRING);
  const auto number = static_cast<unsigned>(dtype);
  require(number <= WHIMBREL_STRING, "there is no element type {}", number);
  return static_cast<DType>(number);
}

Extents extents_from(const int64_t* shape, size_t rank) {
  Extents extents;
  for (const int64_t extent : given(shape, rank, "shape")) extents.push_back(extent);
  return extents;
}

}  // namespace

Row c_api::row_of(const whimbrel_input* inputs, size_t count) {
  Row row;
  std::vector<Sequence> items;
  NameIndex names;
  for (const auto& [name, tensor] : given(inputs, count, "inputs")) {
    const size_t column = name != nullptr ? names.of(row, &Column::name).find(name) : row.size();
    if (column == row.size()) {
      row.emplace_back(name != nullptr ? name : "", Datum());
      items.emplace_back();
    }
    items[column].push_back(given(tensor, "tensor")->tensor);
  }
  for (size_t i = 0; i < row.size(); ++i) {
    row[i].datum = items[i].size() == 1 ? Datum(items[i][0]) : Datum(std::move(items[i]));
  }
  return row;
}

whimbrel_outputs c_api::outputs_of(const Row& row) {
  whimbrel_outputs outputs;
  for (const auto& [name, datum] : row) {
    if (datum.is_tensor()) outputs.tensors.push_back({datum.tensor()});
    if (datum.is_sequence()) {
      for (const Tensor& tensor : datum.sequence()) outputs.tensors.push_back({tensor});
    }
    outputs.names.resize(outputs.tensors.size(), name);
  }
  return outputs;
}

whimbrel_status whimbrel_tensor_create(whimbrel_dtype dtype, const int64_t* shape, size_t rank,
                                       whimbrel_tensor** tensor) {
  return create(tensor,
                [&] { return Tensor::zeros(dtype_from(dtype), extents_from(shape, rank)); });
}

whimbrel_status whimbrel_tensor_borrow(whimbrel_dtype dtype, const int64_t* shape, size_t rank,
                                       const void* data, size_t bytes, whimbrel_tensor** tensor) {
  return create(tensor, [&] {
    const DType type = dtype_from(dtype);
    const Extents extents = extents_from(shape, rank);
    require(type != DType::string, "strings cannot be borrowed: use whimbrel_tensor_from_text");
    const size_t needed = byte_size(type, extents);
    require(bytes == needed, "{}{} takes {} bytes, but {} are given", type, extents, needed, bytes);
    return Tensor::borrow(type, extents, data);
  });
}

whimbrel_status whimbrel_tensor_from_text(const char* text, size_t bytes,
                                          whimbrel_tensor** tensor) {
  return create(tensor, [&] {
    const std::span letters = given(text, bytes, "text");
    return Tensor::scalar(std::string(letters.begin(), letters.end()));
  });
}

void whimbrel_tensor_destroy(whimbrel_tensor* tensor) { delete tensor; }

whimbrel_dtype whimbrel_tensor_dtype(const whimbrel_tensor* tensor) {
  return static_cast<whimbrel_dtype>(tensor->tensor.dtype());
}

size_t whimbrel_tensor_rank(const whimbrel_tensor* tensor) { return tensor->tensor.rank(); }
size_t whimbrel_tensor_size(const whimbrel_tensor* tensor) { return tensor->tensor.size(); }

const int64_t* whimbrel_tensor_shape(const whimbrel_tensor* tensor) {
  return std::to_address(tensor->tensor.shape().begin());
}

void* whimbrel_tensor_data(const whimbrel_tensor* tensor) {
  const Tensor& held = tensor->tensor;
  return held.dtype() == DType::string ? nullptr : held.buffer()->host() + held.offset();
}

const char* whimbrel_tensor_text(const whimbrel_tensor* tensor, size_t index, size_t* bytes) {
  const Tensor& held = tensor->tensor;
  if (held.dtype() != DType::string || index >= whimbrel_tensor_size(tensor)) return nullptr;
  const std::string& text = held.data<std::string>()[index];
  if (bytes != nullptr) *bytes = text.size();
  return text.c_str();
}

size_t whimbrel_outputs_count(const whimbrel_outputs* outputs) {
  return outputs != nullptr ? outputs->tensors.size() : 0;
}

const char* whimbrel_outputs_name(const whimbrel_outputs* outputs, size_t index) {
  return index < whimbrel_outputs_count(outputs) ? outputs->names[index].c_str() : nullptr;
}

const whimbrel_tensor* whimbrel_outputs_at(const whimbrel_outputs* outputs, size_t index) {
  return index < whimbrel_outputs_count(outputs) ? &outputs->tensors[index] : nullptr;
}

const whimbrel_tensor* whimbrel_outputs_find(const whimbrel_outputs* outputs, const char* name) {
  if (outputs == nullptr || name == nullptr) return nullptr;
  const std::vector<std::string>& names = outputs->names;
  return whimbrel_outputs_at(outputs, std::ranges::find(names, name) - names.begin());
}

void whimbrel_outputs_destroy(whimbrel_outputs* outputs) { delete outputs; }
