#pragma once

// The way out of every kernel that makes sums.

#include "backends/cpu/kernels/entry_points.h"

WHIMBREL_BEGIN_KERNELS

/// What a sum starts from.
HWY_INLINE V bias_at(const Epilogue& epilogue, int64_t column, int64_t count) {
  return epilogue.bias != nullptr ? load(epilogue.bias + column, count) : zero();
}

/// The part of the epilogue that stays in registers. Of sums that are stored several times, the
/// first take the residual, whose place they may be taking too, the others take what was stored
/// before, and the last are clamped.
struct Ending {
  HWY_INLINE Ending(const Epilogue& epilogue, float* output, bool is_first = true,
                    bool is_last = true)
      : output(output),
        residual(is_first ? epilogue.residual : output),
        low(epilogue.low),
        high(epilogue.high),
        has_low(is_last && epilogue.clamps),
        has_high(has_low && high < __builtin_inff()) {}

  float* output;
  const float* residual;
  float low, high;
  bool has_low, has_high;
};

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

  HWY_INLINE void finish(V (&sums)[rows][vectors], const Ending& ending) const {
    if (ending.residual != nullptr) {
      for_each(ending.residual, [&](int r, int v, const float* at, int64_t count)
                                    HWY_ATTR { sums[r][v] = sums[r][v] + load(at, count); });
    }
    const auto limit = [&](const auto& bounded, V bound) HWY_ATTR {
      WHIMBREL_UNROLL
      for (int i = 0; i < rows * vectors; ++i)
        sums[i / vectors][i % vectors] = bounded(sums[i / vectors][i % vectors], bound);
    };
    if (ending.has_low) limit(at_least, splat(ending.low));
    if (ending.has_high) limit(at_most, splat(ending.high));
    for_each(ending.output, [&](int r, int v, float* at, int64_t count)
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
