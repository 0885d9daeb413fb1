#pragma once

// The way out of every kernel that makes sums.

#include "backends/cpu/kernels/entry_points.h"

WHIMBREL_BEGIN_KERNELS

/// What a sum starts from.
HWY_INLINE V bias_at(const Epilogue& epilogue, int64_t column, int64_t count) {
  return epilogue.bias != nullptr ? load(epilogue.bias + column, count) : zero();
}

/// A block of sums in registers, and its place in the output: `rows` rows, `stride` apart, of
/// `vectors` vectors each. The last vector of a row has `last_count` lanes.
template <int rows, int vectors>
struct Block {
  int64_t offset;
  int64_t stride;
  int64_t last_count = lanes;
  int64_t row_count = rows;  // those past it are dropped

  /// Calls `body(row, vector, pointer, count)` for each vector's place after `base`.
  template <class Pointer, class Body>
  HWY_INLINE void for_each(Pointer base, const Body& body) const {
    base += offset;
    WHIMBREL_UNROLL
    for (int r = 0; r < rows; ++r, base += stride) {
      if (r >= row_count) break;
      make_opaque(base);
      WHIMBREL_UNROLL
      for (int v = 0; v < vectors; ++v)
        body(r, v, base + v * lanes, v == vectors - 1 ? last_count : lanes);
    }
  }

  HWY_INLINE void prefetch(const float* output) const {
    for_each(output, [](int, int v, const float* at, int64_t) {
      if (v * lanes % max_lanes == 0) prefetch_for_store(at);
    });
  }

  /// Does the part of the epilogue that stays in registers, and stores. Of sums that are stored
  /// several times, the first take the residual, whose place they may be taking too.
  HWY_INLINE void finish(V (&sums)[rows][vectors], const Epilogue& epilogue, float* output,
                         bool is_first = true, bool is_last = true) const {
    if (is_first && epilogue.residual != nullptr) {
      for_each(epilogue.residual, [&](int r, int v, const float* at, int64_t count)
                                      HWY_ATTR { sums[r][v] = sums[r][v] + load(at, count); });
    }
    if (is_last && epilogue.clamps) {
      const V low = splat(epilogue.low);
      const V high = splat(epilogue.high);
      WHIMBREL_UNROLL
      for (int i = 0; i < rows * vectors; ++i) {
        sums[i / vectors][i % vectors] = clamp(sums[i / vectors][i % vectors], low, high);
      }
    }
    for_each(output, [&](int r, int v, float* at, int64_t count)
                         HWY_ATTR { store(sums[r][v], at, count); });
  }
};

/// The rest, over outputs that have just been stored.
HWY_INLINE void run_program(const Epilogue& epilogue, float* output, int64_t stride, Interval rows,
                            Interval columns) {
  if (epilogue.program == nullptr) return;
  elementwise(*epilogue.program, epilogue.operands, epilogue.operand_count, output, stride, rows,
              columns);
}

WHIMBREL_END_KERNELS
