#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "whimbrel/export.h"

namespace WHIMBREL_PUBLIC whimbrel {

inline constexpr size_t max_rank = 8;

/// One integer per axis: a concrete shape, strides or an index. It never allocates.
class Extents {
 public:
  Extents() = default;
  Extents(std::initializer_list<int64_t> values);
  explicit Extents(std::span<const int64_t> values);
  static Extents filled(size_t rank, int64_t value);

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](size_t axis) { return values_[axis]; }
  int64_t operator[](size_t axis) const { return values_[axis]; }
  int64_t back() const { return values_[size_ - 1]; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return values_.data() + size_; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + size_; }
  void push_back(int64_t value);

  /// The product over the axes [first, last), by default over all.
  int64_t product(size_t first = 0, size_t last = max_rank) const {
    int64_t result = 1;
    for (size_t axis = first; axis < last && axis < size_; ++axis) result *= values_[axis];
    return result;
  }

  bool operator==(const Extents&) const = default;

 private:
  std::array<int64_t, max_rank> values_{};  // zero past size_, which equality relies on
  size_t size_ = 0;
};

/// "[1,3,224,224]"
std::string to_string(const Extents& extents);

}  // namespace WHIMBREL_PUBLIC whimbrel
