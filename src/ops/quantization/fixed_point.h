#pragma once

// Scaling integers by a real number in integer arithmetic, as LiteRT's reference kernels do.

#include <cstdint>

#include "whimbrel/graph.h"

namespace whimbrel {

/// multiplier * 2^(shift - 31), with a multiplier of 0 or from 2^30 up to 2^31.
struct FixedPoint {
  explicit FixedPoint(double real);

  int64_t multiplier = 0;
  int shift = 0;
};

/// i64 sums times constant f64 scales, rounded, as i64.
Value scale_in_fixed_point(Builder& builder, Value sums, const Tensor& scales);

}  // namespace whimbrel
