#pragma once

// Where the elements of an output lie in the input, for every kernel that moves them.

#include <cstdint>

#include "ops/shape/strided_copy.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

Strided source_of(const Transpose& transpose, const Extents& in);
Strided source_of(const Slice& slice, const Extents& in, const Tensor& starts, const Extents& out);

/// The kept element that `index` repeats, or -1 for the filler. Index 0 is the first one kept.
int64_t source_of(PadMode mode, int64_t index, int64_t kept);

}  // namespace whimbrel
