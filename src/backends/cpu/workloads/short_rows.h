#pragma once

// Rows shorter than a vector would leave most lanes idle. They are turned into columns, a strip at
// a time, so that each lane works on a row of its own.

#include <algorithm>
#include <array>

#include "backends/cpu/kernels/kernels.h"

namespace whimbrel::cpu {

inline bool is_short_row(int64_t length) { return length < max_lanes; }

/// Calls `body(first row, columns, their data)`, which may change that data.
template <class Body>
void for_rows_as_columns(const Kernels& kernels, const float* input, Interval rows, int64_t length,
                         const Body& body) {
  constexpr int64_t strip = 192;
  alignas(64) std::array<float, strip * max_lanes> turned;
  for (int64_t row = rows.begin; row < rows.end; row += strip) {
    const int64_t count = std::min(strip, rows.end - row);
    kernels.transpose(input + row * length, length, count, length, turned.data(), count);
    body(row, Matrix{turned.data(), length, count, count}, turned.data());
  }
}

}  // namespace whimbrel::cpu
