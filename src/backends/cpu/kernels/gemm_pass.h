#pragma once

// What the dense and the sparse product share.

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/gemm_tiles.h"

WHIMBREL_BEGIN_KERNELS

/// The sparse product sums up to this many vectors of one row at once: enough to fill the FMA
/// pipes.
inline constexpr int sparse_vectors = 8;
inline constexpr int sparse_width = sparse_vectors * lanes;
inline constexpr int least_sparse_vectors = 5;
inline constexpr int least_sparse_width = (least_sparse_vectors - 1) * lanes + 1;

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

/// The share of a sample of A that is not zero.
float density(const Pass& pass);

/// For `least_sparse_width` to `sparse_width` columns.
void multiply_sparse(const Pass& pass);

WHIMBREL_END_KERNELS
