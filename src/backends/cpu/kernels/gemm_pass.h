#pragma once

// What the dense and the sparse product share.

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/gemm_tiles.h"

WHIMBREL_BEGIN_KERNELS

using Pass = PassOf<Gemm>;

/// The first sums start from the bias. Later ones start from zero and are added to C at their end,
/// since a long sum of like terms would otherwise round the same way at every step.
template <int rows, int vectors>
HWY_INLINE void start_sums(const Pass& pass, bool is_first, const Block<rows, vectors>& block,
                           V (&sums)[rows][vectors]) {
  WHIMBREL_UNROLL
  for (int v = 0; v < vectors; ++v) {
    const int64_t count = v == vectors - 1 ? block.last_count : lanes;
    const V bias = is_first ? bias_at(pass.epilogue, pass.column + v * lanes, count) : zero();
    WHIMBREL_UNROLL
    for (int r = 0; r < rows; ++r) sums[r][v] = bias;
  }
}

WHIMBREL_END_KERNELS
