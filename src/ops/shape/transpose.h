#pragma once

#include <cstdint>
#include <vector>

#include "whimbrel/ops/shape.h"

namespace whimbrel {

/// The permutation that takes one axis to another place, and keeps the others in order.
std::vector<int64_t> moving_axis(size_t rank, size_t from, size_t to);

/// Transposes each matrix on the last two axes.
inline Transpose of_matrices(size_t rank) { return {moving_axis(rank, rank - 1, rank - 2)}; }

/// Shares the elements if they keep their order, as the weights of a 1x1 convolution do.
Tensor transposed(const Tensor& x, const Transpose& transpose);

}  // namespace whimbrel
