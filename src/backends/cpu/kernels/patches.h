#pragma once

// The windows of a pool.

#include "backends/cpu/kernels/taps.h"

WHIMBREL_BEGIN_KERNELS

/// The part of a window that lies inside the picture, for some neighbouring outputs alike.
struct Patch {
  int64_t pixels, pixel_stride;
  int64_t first;  // offset
  int64_t rows, row_stride;
  int64_t columns, column_stride;
  int64_t counted;  // the divisor of a mean
};

/// Calls `body(patch, offset in the output)` until the lines are covered.
template <class Body>
HWY_INLINE void for_each_patch(const Window2D& window, bool counts_padding, Interval lines,
                               const Body& body) {
  const auto [y, x, channels] = window;
  const auto counted = [&](const Window2D::Axis& axis, int64_t start, Interval inside) {
    const Interval taps =
        counts_padding ? taps_between(axis, start, -axis.pad_begin, axis.input + axis.pad_end)
                       : inside;
    return taps.end - taps.begin;
  };
  for (int64_t line = lines.begin; line < lines.end; ++line) {
    const int64_t top = window_start(y, line % y.output);
    const Interval rows = taps_between(y, top, 0, y.input);
    const int64_t input_line = line / y.output * y.input + top + rows.begin * y.dilation;
    for (int64_t i = 0, pixels = 0; i < x.output; i += pixels) {
      const int64_t left = window_start(x, i);
      const Interval columns = taps_between(x, left, 0, x.input);
      const int64_t room = x.input - 1 - left - (x.kernel - 1) * x.dilation;
      pixels = left >= 0 && room > 0 ? least(room / x.stride + 1, x.output - i) : 1;
      body(
          Patch{pixels, x.stride * channels,
                (input_line * x.input + left + columns.begin * x.dilation) * channels,
                rows.end - rows.begin, y.dilation * x.input * channels, columns.end - columns.begin,
                x.dilation * channels, counted(y, top, rows) * counted(x, left, columns)},
          (line * x.output + i) * channels);
    }
  }
}

WHIMBREL_END_KERNELS
