#pragma once

#include "whimbrel/ops/shape.h"

namespace whimbrel {

/// Shares the elements if they keep their order, as the weights of a 1x1 convolution do.
Tensor transposed(const Tensor& x, const Transpose& transpose);

}  // namespace whimbrel
