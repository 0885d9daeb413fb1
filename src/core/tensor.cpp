#include "whimbrel/tensor.h"

#include <algorithm>
#include <utility>

#include "core/dispatch.h"
#include "core/limit_checks.h"
#include "whimbrel/datum.h"

namespace whimbrel {
namespace {

class OneText final : public Buffer {
 public:
  OneText() : Buffer(reinterpret_cast<std::byte*>(&text_), sizeof(std::string)) {}

 private:
  std::string text_;
};

struct Texts {
  explicit Texts(size_t count) : claim(count * sizeof(std::string)), all(count) {}

  MemoryClaim claim;
  std::vector<std::string> all;
};

std::shared_ptr<Buffer> allocate_elements(DType dtype, const Extents& shape) {
  const size_t bytes = byte_size(dtype, shape);
  if (dtype != DType::string) return Buffer::allocate(bytes);
  if (shape.product() == 1) return std::make_shared<OneText>();
  const auto texts = std::make_shared<Texts>(shape.product());
  return Buffer::borrow(std::as_writable_bytes(std::span(texts->all)), texts);
}

}  // namespace

size_t byte_size(DType dtype, const Extents& shape) {
  // Zeros are skipped, so that no partial product of an empty tensor's extents overflows either.
  size_t bound = size_of(dtype);
  const auto most = static_cast<size_t>(limit_on(Limit::tensor_bytes));
  for (const int64_t extent : shape) {
    require(extent >= 0, "the shape {} has a negative extent", shape);
    if (__builtin_mul_overflow(bound, std::max<int64_t>(extent, 1), &bound) || bound > most) {
      refuse_past(Limit::tensor_bytes, fmt::format("{}{}", dtype, shape));
    }
  }
  return static_cast<size_t>(shape.product()) * size_of(dtype);
}

Tensor::Tensor(DType dtype, const Extents& shape)
    : dtype_(dtype), shape_(shape), buffer_(allocate_elements(dtype, shape)) {}

Tensor::Tensor(DType dtype, const Extents& shape, std::shared_ptr<Buffer> buffer, size_t offset)
    : dtype_(dtype), shape_(shape), buffer_(std::move(buffer)), offset_(offset) {
  require(buffer_ != nullptr, "a tensor needs a buffer");
  const size_t needed = whimbrel::byte_size(dtype, shape);
  require(offset <= buffer_->size() && needed <= buffer_->size() - offset,
          "{}{} needs {} bytes from offset {}, but the buffer has {}", dtype, shape, needed, offset,
          buffer_->size());
}

Tensor Tensor::zeros(DType dtype, const Extents& shape) {
  Tensor result(dtype, shape);
  if (dtype != DType::string) std::ranges::fill(result.bytes(), std::byte{0});
  return result;
}

Tensor Tensor::borrow(DType dtype, const Extents& shape, const void* data,
                      std::shared_ptr<const void> owner) {
  const std::span memory(static_cast<std::byte*>(const_cast<void*>(data)),
                         whimbrel::byte_size(dtype, shape));
  require(data != nullptr || memory.empty(), "the data of {}{} is a null pointer", dtype, shape);
  require(reinterpret_cast<uintptr_t>(data) % std::min<size_t>(size_of(dtype), 8) == 0,
          "the data of {}{} is not aligned to its elements", dtype, shape);
  return {dtype, shape, Buffer::borrow(memory, std::move(owner))};
}

double Tensor::number_at(int64_t position) const {
  require(position >= 0 && position < size(), "{}{} has no element {}", dtype_, shape_, position);
  return visit_number(dtype_, [&]<class T>(T) { return static_cast<double>(data<T>()[position]); });
}

int64_t Tensor::integer_at(int64_t position) const {
  require(position >= 0 && position < size(), "{}{} has no element {}", dtype_, shape_, position);
  return visit_integer(dtype_,
                       [&]<class T>(T) { return static_cast<int64_t>(data<T>()[position]); });
}

Tensor Tensor::reshaped(const Extents& shape) const {
  require(whimbrel::byte_size(dtype_, shape) == byte_size(), "cannot reshape {} to {}", shape_,
          shape);
  return {dtype_, shape, buffer_, offset_};
}

Tensor Tensor::clone() const {
  if (!buffer_) return {};
  Tensor copy(dtype_, shape_);
  if (dtype_ == DType::string) {
    std::ranges::copy(values<std::string>(), copy.data<std::string>());
  } else {
    buffer_->read(offset_, copy.bytes());
  }
  return copy;
}

void Tensor::refuse_access(DType expected) const {
  require(buffer_ != nullptr, "there is no tensor here");
  require(expected == dtype_, "expected elements of type {}, but the tensor is {}{}", expected,
          dtype_, shape_);
  fail("the tensor is on a device: clone() copies it to the host");
}

void Tensor::expect_size(size_t count) const {
  require(std::cmp_equal(count, size()), "the shape {} needs {} values, but {} were given", shape_,
          size(), count);
}

const Tensor& Datum::tensor() const {
  require(is_tensor(), "expected a tensor, but found {}", is_sequence() ? "a sequence" : "nothing");
  return std::get<Tensor>(content_);
}

const Sequence& Datum::sequence() const {
  require(is_sequence(), "expected a sequence, but found {}", is_tensor() ? "a tensor" : "nothing");
  return std::get<Sequence>(content_);
}

}  // namespace whimbrel
