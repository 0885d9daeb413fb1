#pragma once

// The product of gemm_tiles.h with f32 sums. B is packed as blocks of depth, each a row of panels.
// `Factors` gives multiply_add(a, b, sum), for words that are floats or pairs of bf16.

#include "backends/cpu/kernels/gemm_sparse.h"

WHIMBREL_BEGIN_KERNELS

inline constexpr Epilogue no_epilogue{};

template <class Factors>
struct FloatArithmetic : Factors {
  static constexpr int step = 1;

  HWY_INLINE static V broadcast(const float* a) { return splat(*a); }
  HWY_INLINE static V load(const float* b) { return WHIMBREL_ISA::load(b); }

  template <int rows, int vectors>
  HWY_NOINLINE HWY_FLATTEN static void tile(const Pass& pass, int64_t row, Ahead& next) {
    const Block<rows, vectors> block{row * pass.gemm.c_stride + pass.column, pass.gemm.c_stride,
                                     pass.width - (vectors - 1) * lanes};
    V sums[rows][vectors];
    start_sums(pass, pass.is_first, block, sums);
    if (!pass.is_first || pass.gemm.epilogue != nullptr) block.prefetch(pass.gemm.c);
    accumulate<FloatArithmetic>(pass, row, next, sums);
    block.finish(sums, {pass.epilogue, pass.gemm.c, pass.is_first, pass.is_last});
  }

  template <int rows, int vectors>
  HWY_INLINE static void tiles(const Pass& pass, Interval all, Ahead& next) {
    for (int64_t row = all.begin; row < all.end; row += rows) tile<rows, vectors>(pass, row, next);
  }

  HWY_INLINE static bool has_program(const Pass& pass) { return pass.epilogue.program != nullptr; }
  HWY_INLINE static void finish_rows(const Pass& pass, Interval rows) {
    run_program(pass.epilogue, pass.gemm.c, pass.gemm.c_stride, rows,
                {pass.column, pass.column + pass.width});
  }
};

/// As measured. With 8 vectors, skipping zeros takes 0.13 + 1.17 * density of the dense time.
HWY_INLINE float most_sparse_density(int64_t width) {
  const int64_t vectors = divide_up(width, lanes);
  return vectors < least_sparse_vectors ? 0 : vectors == 3 ? 0.35F : vectors == 4 ? 0.53F : 0.62F;
}

/// 1 if zeros cannot be skipped anyway.
HWY_INLINE float density_to_skip(const Pass& pass, Interval columns) {
  const bool may_skip = pass.gemm.sparse_chunk > 0 && pass.gemm.run_length >= 32 &&
                        columns.end - columns.begin >= least_sparse_width;
  return may_skip ? density(pass) : 1;
}

/// The block of depth that starts at `k`.
HWY_INLINE Pass pass_at(const Gemm& gemm, const float* const* row_starts, Interval rows,
                        int64_t k) {
  const int64_t depth = least(block_depth(gemm.depth), gemm.depth - k);
  const int64_t run = k == 0 ? 0 : k / gemm.run_length;
  return {.gemm = gemm,
          .epilogue = gemm.epilogue != nullptr ? *gemm.epilogue : no_epilogue,
          .row_starts = row_starts,
          .rows = rows,
          .first_run = gemm.run_offsets != nullptr ? gemm.run_offsets + run : &no_offset,
          .skipped = k - run * gemm.run_length,
          .depth = depth,
          .is_first = k == 0,
          .is_last = k + depth == gemm.depth};
}

/// `word` is where the block starts in the depth of B.
template <class Factors>
HWY_INLINE void multiply_panels(Pass& pass, int64_t word, Interval columns, float density) {
  const float* b = pass.gemm.b + word * divide_up(pass.gemm.columns, lanes) * lanes;
  for (int64_t column = columns.begin; column < columns.end; column += pass.width) {
    const bool skips_zeros = density < most_sparse_density(columns.end - column);
    pass.b = b + column * pass.depth;
    pass.column = pass.gemm.first_column + column;
    pass.width = least(skips_zeros ? sparse_width : panel_width, columns.end - column);
    skips_zeros ? multiply_sparse<Factors>(pass) : multiply_panel<FloatArithmetic<Factors>>(pass);
  }
}

WHIMBREL_END_KERNELS
