// The product of gemm_tiles.h on floats. B is packed as blocks of depth, each a row of panels.

#include "backends/cpu/kernels/gemm_pass.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// Skipping zeros was measured to take 0.13 + 1.17 * density of the dense time.
constexpr float most_sparse_density = 0.62F;

constexpr Epilogue no_epilogue{};

struct Arithmetic {
  static constexpr int step = 1;

  HWY_INLINE static V broadcast(const float* a) { return splat(*a); }
  HWY_INLINE static V load(const float* b) { return WHIMBREL_ISA::load(b); }
  HWY_INLINE static V multiply_add(V a, V b, V sum) { return hn::MulAdd(a, b, sum); }

  template <int rows, int vectors>
  HWY_NOINLINE HWY_FLATTEN static void tile(const Pass& pass, int64_t row, Ahead& next) {
    const Block<rows, vectors> block{row * pass.gemm.c_stride + pass.column, pass.gemm.c_stride,
                                     pass.width - (vectors - 1) * lanes};
    V sums[rows][vectors];
    start_sums(pass, pass.is_first, block, sums);
    if (pass.is_first && pass.gemm.epilogue != nullptr) block.prefetch(pass.gemm.c);
    accumulate<Arithmetic>(pass, row, next, sums);
    block.finish(sums, pass.epilogue, pass.gemm.c, pass.is_first, pass.is_last);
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

bool may_skip_zeros(const Gemm& gemm, Interval columns) {
  return gemm.sparse_chunk > 0 && gemm.run_length >= 32 &&
         columns.end - columns.begin >= least_sparse_width;
}

void multiply_block(const Gemm& gemm, Interval rows, Interval columns) {
  const float* row_starts[most_block_rows];
  find_row_starts(gemm, rows, row_starts);
  const int64_t packed_columns = divide_up(gemm.columns, lanes) * lanes;
  const int64_t block = block_depth(gemm.depth);
  bool is_sparse = false;
  int64_t k = 0;
  do {  // once even for a depth of 0, which leaves the epilogue
    const int64_t depth = least(block, gemm.depth - k);
    const int64_t run = k == 0 ? 0 : k / gemm.run_length;
    Pass pass{.gemm = gemm,
              .epilogue = gemm.epilogue != nullptr ? *gemm.epilogue : no_epilogue,
              .row_starts = row_starts,
              .rows = rows,
              .first_run = gemm.run_offsets != nullptr ? gemm.run_offsets + run : &no_offset,
              .skipped = k - run * gemm.run_length,
              .depth = depth,
              .is_first = k == 0,
              .is_last = k + depth == gemm.depth};

    if (k == 0 && may_skip_zeros(gemm, columns)) is_sparse = density(pass) < most_sparse_density;
    for (int64_t column = columns.begin; column < columns.end; column += pass.width) {
      const bool skips_zeros = is_sparse && columns.end - column >= least_sparse_width;
      pass.b = gemm.b + k * packed_columns + column * depth;
      pass.column = gemm.first_column + column;
      pass.width = least(skips_zeros ? sparse_width : panel_width, columns.end - column);
      skips_zeros ? multiply_sparse(pass) : multiply_panel<Arithmetic>(pass);
    }
    k += depth;
  } while (k < gemm.depth);
}

}  // namespace

void gemm(const Gemm& gemm, Interval rows, Interval columns) {
  for_each_row_block(rows, gemm.depth, columns.end - columns.begin, short_block_rows,
                     [&](Interval block) { multiply_block(gemm, block, columns); });
}

void pack(const float* b, int64_t stride, bool transposed, int64_t depth, int64_t columns,
          float* packed) {
  for (int64_t k = 0, block = block_depth(depth); k < depth; k += block) {
    const int64_t rows = least(block, depth - k);
    for (int64_t column = 0; column < columns; column += panel_width) {
      const int64_t width = least(panel_width, columns - column);
      const int64_t pitch = divide_up(width, lanes) * lanes;
      if (transposed) {
        for (int64_t r = 0; r < rows && width < pitch; ++r)
          store(zero(), packed + (r + 1) * pitch - lanes);
        transpose(b + column * stride + k, stride, width, rows, packed, pitch);
      } else {
        for (int64_t r = 0; r < rows; ++r) {
          for_each_vector(width, [&](int64_t i, int64_t count) HWY_ATTR {
            store(load(b + (k + r) * stride + column + i, count), packed + r * pitch + i);
          });
        }
      }
      packed += rows * pitch;
    }
  }
}

WHIMBREL_END_KERNELS
