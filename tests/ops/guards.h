#pragma once

// Memory that shows when a kernel strays.

#include <cstddef>

#include "whimbrel/tensor.h"

namespace whimbrel::test {

/// A read-only copy whose last byte is followed by a page that cannot be read.
Tensor before_unreadable_page(const Tensor& tensor);

/// A copy with NaNs on both sides, aligned to its elements and no further.
Tensor among_nans(const Tensor& tensor);

/// In this program, arrays on the heap, such as tensors, start out as NaNs and lie between
/// canaries. This counts those that were freed with a damaged canary, since it was last called.
size_t take_overrun_count();

}  // namespace whimbrel::test
