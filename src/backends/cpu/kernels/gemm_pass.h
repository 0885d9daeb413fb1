#pragma once

// What the dense and the sparse product share.

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/gemm_tiles.h"

WHIMBREL_BEGIN_KERNELS

using Pass = PassOf<Gemm>;

/// Sums start from the bias, and afterwards from what C holds so far.
template <int rows, int vectors>
HWY_INLINE void start_sums(const Pass& pass, bool is_first, const Block<rows, vectors>& block,
                           V (&sums)[rows][vectors]) {
  if (!is_first) {
    return block.for_each(pass.gemm.c, [&](int r, int v, const float* at, int64_t count)
                                           HWY_ATTR { sums[r][v] = load(at, count); });
  }
  WHIMBREL_UNROLL
  for (int v = 0; v < vectors; ++v) {
    const V bias = bias_at(pass.epilogue, pass.column + v * lanes,
                           v == vectors - 1 ? block.last_count : lanes);
    WHIMBREL_UNROLL
    for (int r = 0; r < rows; ++r) sums[r][v] = bias;
  }
}

WHIMBREL_END_KERNELS
