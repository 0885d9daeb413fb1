#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "whimbrel/buffer.h"
#include "whimbrel/dtype.h"
#include "whimbrel/extents.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// A dense, row-major array. Copies share their elements; `clone` does not.
class Tensor {
 public:
  /// No tensor: converts to false. Stands for an optional input that was left out.
  Tensor() = default;

  /// A new host tensor whose numbers are not initialised.
  Tensor(DType dtype, const Extents& shape);

  /// The part of `buffer` that starts `offset` bytes in.
  Tensor(DType dtype, const Extents& shape, std::shared_ptr<Buffer> buffer, size_t offset = 0);

  static Tensor zeros(DType dtype, const Extents& shape);

  /// Uses the caller's memory without a copy, and keeps `owner` alive for as long as it does.
  static Tensor borrow(DType dtype, const Extents& shape, const void* data,
                       std::shared_ptr<const void> owner = {});

  /// A copy of `values`.
  template <class T>
  static Tensor of(const Extents& shape, const std::vector<T>& values) {
    Tensor result(dtype_of<T>(), shape);
    result.expect_size(values.size());
    T* next = result.data<T>();
    for (const T& value : values) *next++ = value;
    return result;
  }

  /// A copy of `values`, with one axis.
  template <class T>
  static Tensor of(const std::vector<T>& values) {
    return of({static_cast<int64_t>(values.size())}, values);
  }

  template <class T>
  static Tensor scalar(const T& value) {
    return of<T>({}, {value});
  }

  explicit operator bool() const { return buffer_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Extents& shape() const { return shape_; }
  size_t rank() const { return shape_.size(); }
  int64_t size() const { return shape_.product(); }
  size_t byte_size() const { return static_cast<size_t>(size()) * size_of(dtype_); }
  const std::shared_ptr<Buffer>& buffer() const { return buffer_; }
  size_t offset() const { return offset_; }

  /// The elements. An error if T is not their type, or if they are on a device.
  template <class T>
  T* data() {
    return static_cast<T*>(host_data(dtype_of<T>()));
  }
  template <class T>
  const T* data() const {
    return static_cast<const T*>(host_data(dtype_of<T>()));
  }
  template <class T>
  std::span<T> values() {
    return {data<T>(), static_cast<size_t>(size())};
  }
  template <class T>
  std::span<const T> values() const {
    return {data<T>(), static_cast<size_t>(size())};
  }
  std::span<std::byte> bytes() { return {static_cast<std::byte*>(host_data(dtype_)), byte_size()}; }
  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(host_data(dtype_)), byte_size()};
  }

  /// One element of any numeric type, by its row-major position.
  double number_at(int64_t position) const;
  /// One element of any integer type, by its row-major position.
  int64_t integer_at(int64_t position) const;

  /// The same elements under another shape of the same size.
  Tensor reshaped(const Extents& shape) const;

  /// A copy on the host.
  Tensor clone() const;

 private:
  void* host_data(DType expected) const {
    if (expected != dtype_ || !buffer_ || buffer_->host() == nullptr) refuse_access(expected);
    return buffer_->host() + offset_;
  }
  [[noreturn]] void refuse_access(DType expected) const;
  void expect_size(size_t count) const;

  DType dtype_ = DType::f32;
  Extents shape_;
  std::shared_ptr<Buffer> buffer_;
  size_t offset_ = 0;
};

/// The bytes that a tensor needs. An error if an extent is negative or the size passes 1 TiB.
size_t byte_size(DType dtype, const Extents& shape);

}  // namespace WHIMBREL_PUBLIC whimbrel
