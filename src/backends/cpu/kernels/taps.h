#pragma once

#include "backends/cpu/kernels/simd.h"

WHIMBREL_BEGIN_KERNELS

/// The input position of an output's first tap. It may lie in the padding.
HWY_INLINE int64_t window_start(const Window2D::Axis& axis, int64_t output) {
  return output * axis.stride - axis.pad_begin;
}

/// The taps of a window that fall on positions in [low, high).
HWY_INLINE Interval taps_between(const Window2D::Axis& axis, int64_t start, int64_t low,
                                 int64_t high) {
  const auto taps_before = [&](int64_t position) {
    const int64_t distance = most(position - start, 0);
    return least(axis.dilation == 1 ? distance : divide_up(distance, axis.dilation), axis.kernel);
  };
  return {taps_before(low), taps_before(high)};
}

WHIMBREL_END_KERNELS
