#pragma once

// The one kernel behind the operators that move a regular pattern of elements.

#include <cstdint>

#include "whimbrel/tensor.h"

namespace whimbrel {

/// Says that index i lies at element `first + offset_of(i, strides)` of a tensor. Strides may be
/// zero or negative.
struct Strided {
  Extents strides;
  int64_t first = 0;
};

/// Copies the element at each index of `shape` between two tensors of one numeric type.
void strided_copy(const Extents& shape, const Tensor& source, const Strided& from, Tensor& target,
                  const Strided& to);

/// The same, filling the whole of `target` in row-major order.
void strided_copy(const Tensor& source, const Strided& from, Tensor& target);

}  // namespace whimbrel
