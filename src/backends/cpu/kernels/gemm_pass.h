#pragma once

// What the dense and the sparse product share.

#include "backends/cpu/kernels/epilogue.h"

WHIMBREL_BEGIN_KERNELS

/// The sparse product sums up to this many vectors of one row at once: enough to fill the FMA
/// pipes.
inline constexpr int sparse_vectors = 8;
inline constexpr int sparse_width = sparse_vectors * lanes;
inline constexpr int least_sparse_vectors = 5;
inline constexpr int least_sparse_width = (least_sparse_vectors - 1) * lanes + 1;

/// One block of depth, for some rows and columns.
struct Pass {
  const Gemm& gemm;
  const Epilogue& epilogue;
  const float* const* row_starts;  // in A
  Interval rows;
  const int64_t* first_run;
  int64_t skipped;  // of that run, by earlier blocks
  int64_t depth;
  bool is_first;
  bool is_last;
  const float* b = nullptr;
  int64_t column = 0;  // in C
  int64_t width = 0;
};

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
