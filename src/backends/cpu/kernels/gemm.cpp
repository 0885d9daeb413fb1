#include "backends/cpu/kernels/gemm_floats.h"

WHIMBREL_BEGIN_KERNELS
namespace {

struct Singles {
  HWY_INLINE static V multiply_add(V a, V b, V sum) { return hn::MulAdd(a, b, sum); }
};

void multiply_block(const Gemm& gemm, Interval rows, Interval columns) {
  const float* row_starts[most_block_rows];
  find_row_starts(gemm, rows, row_starts);
  float density = 1;
  int64_t k = 0;
  do {  // once even for a depth of 0, which leaves the epilogue
    Pass pass = pass_at(gemm, row_starts, rows, k);
    if (k == 0) density = density_to_skip(pass, columns);
    multiply_panels<Singles>(pass, k, columns, density);
    k += pass.depth;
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
