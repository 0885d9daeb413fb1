#pragma once

// Walking over tensors of any rank, without allocating.

#include <cstddef>
#include <cstdint>

#include "core/check.h"
#include "whimbrel/extents.h"

namespace whimbrel {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

/// An axis that may count from the end, validated.
inline size_t resolve_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require(axis >= -count && axis < count, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

/// Row-major strides, in elements.
inline Extents strides_of(const Extents& shape) {
  Extents strides = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = shape.product(axis + 1);
  return strides;
}

/// The strides that read a tensor of `shape` as if it were broadcast to `rank` axes.
inline Extents broadcast_strides(const Extents& shape, size_t rank) {
  Extents strides = Extents::filled(rank, 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) strides[rank - shape.size() + axis] = shape.product(axis + 1);
  }
  return strides;
}

/// The offset of an index under these strides.
inline int64_t offset_of(const Extents& index, const Extents& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

/// The index of the element at a row-major position.
inline Extents index_at(int64_t position, const Extents& shape) {
  Extents index = shape;
  for (size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

/// Moves to the next index in row-major order; after the last, to the first.
inline void advance(Extents& index, const Extents& shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return;
    index[axis] = 0;
  }
}

/// Calls `body(index, position)` for each element of `shape`, in row-major order.
template <class Body>
void for_each_index(const Extents& shape, Body&& body) {
  Extents index = Extents::filled(shape.size(), 0);
  for (int64_t position = 0, size = shape.product(); position < size; ++position) {
    body(static_cast<const Extents&>(index), position);
    advance(index, shape);
  }
}

}  // namespace whimbrel
