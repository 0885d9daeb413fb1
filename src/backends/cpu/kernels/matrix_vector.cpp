// Products of a vector and a matrix that is read only once, so that packing it would not pay.

#include "backends/cpu/kernels/entry_points.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// The hardware's own prefetching starts again at each page.
constexpr int64_t rows_ahead = 16;

HWY_INLINE V load_from_row(const Matrix& matrix, int64_t row, int64_t column, int64_t count) {
  const float* from = matrix.data + row * matrix.stride + column;
  prefetch(reinterpret_cast<uintptr_t>(from) + rows_ahead * matrix.stride * sizeof(float));
  return load(from, count);
}

template <int vectors>
HWY_INLINE void weigh_columns(const Matrix& matrix, const float* weights, int64_t column,
                              int64_t count, float* out) {
  V sums[vectors];
  for (V& sum : sums) sum = zero();
  for (int64_t row = 0; row < matrix.rows; ++row) {
    WHIMBREL_UNROLL
    for (int v = 0; v < vectors; ++v) {
      sums[v] = hn::MulAdd(splat(weights[row]),
                           load_from_row(matrix, row, column + v * lanes, count), sums[v]);
    }
  }
  for (int v = 0; v < vectors; ++v) store(sums[v], out + column + v * lanes, count);
}

}  // namespace

HWY_FLATTEN void dot_rows(const Matrix& given, const float* vector, float* out) {
  const Matrix matrix = given;
  for (int64_t row = 0; row < matrix.rows; ++row) {
    V sum = zero();
    for_each_vector(matrix.columns, [&](int64_t i, int64_t count) HWY_ATTR {
      sum = hn::MulAdd(load(vector + i, count), load_from_row(matrix, row, i, count), sum);
    });
    out[row] = sum_of_lanes(sum);
  }
}

HWY_FLATTEN void weigh_rows(const Matrix& given, const float* weights, float* out) {
  const Matrix matrix = given;
  int64_t c = 0;
  for (; c + 4 * lanes <= matrix.columns; c += 4 * lanes) {
    weigh_columns<4>(matrix, weights, c, lanes, out);
  }
  for (; c < matrix.columns; c += lanes) {
    weigh_columns<1>(matrix, weights, c, least(lanes, matrix.columns - c), out);
  }
}

WHIMBREL_END_KERNELS
