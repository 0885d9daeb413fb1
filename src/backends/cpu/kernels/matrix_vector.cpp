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

template <int rows>
HWY_INLINE void dot_band(const Matrix& matrix, int64_t top, const float* vector, float* out) {
  V sums[rows];
  for (V& sum : sums) sum = zero();
  for_each_vector(matrix.columns, [&](int64_t i, int64_t count) HWY_ATTR {
    const V x = load(vector + i, count);
    WHIMBREL_UNROLL
    for (int r = 0; r < rows; ++r)
      sums[r] = hn::MulAdd(x, load_from_row(matrix, top + r, i, count), sums[r]);
  });
  for (int r = 0; r < rows; ++r) out[top + r] = sum_of_lanes(sums[r]);
}

template <int vectors>
HWY_INLINE void weigh_columns(const Matrix& matrix, const float* weights, Interval rows,
                              int64_t column, int64_t count, float* out) {
  V sums[vectors];
  for (int v = 0; v < vectors; ++v)
    sums[v] = rows.begin == 0 ? zero() : load(out + column + v * lanes, count);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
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
  int64_t row = 0;
  for (; row + 4 <= matrix.rows; row += 4) dot_band<4>(matrix, row, vector, out);
  for (; row < matrix.rows; ++row) dot_band<1>(matrix, row, vector, out);
}

HWY_FLATTEN void weigh_rows(const Matrix& given, const float* weights, float* out) {
  const Matrix matrix = given;
  // A wide matrix goes a few rows at a time, so that memory is read in order.
  const int64_t band = matrix.columns > 4 * lanes ? 8 : matrix.rows;
  Interval rows;
  do {
    rows = {rows.end, least(rows.end + band, matrix.rows)};
    int64_t c = 0;
    for (; c + 4 * lanes <= matrix.columns; c += 4 * lanes)
      weigh_columns<4>(matrix, weights, rows, c, lanes, out);
    for (; c < matrix.columns; c += lanes)
      weigh_columns<1>(matrix, weights, rows, c, least(lanes, matrix.columns - c), out);
  } while (rows.end < matrix.rows);
}

WHIMBREL_END_KERNELS
