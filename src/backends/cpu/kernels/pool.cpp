#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/taps.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// The part of one window that lies inside the picture.
struct Patch {
  int64_t first;  // offset
  int64_t rows, row_stride;
  int64_t columns, column_stride;
  float scale;
};

// Several vectors at once, so that no one chain of results holds the loop up.
template <bool averages, int vectors>
HWY_INLINE void pool_vectors(const float* input, const Patch& patch, float* output, int64_t count) {
  V results[vectors];
  for (V& result : results) result = splat(averages ? 0 : -infinity);
  for (int64_t row = 0; row < patch.rows; ++row) {
    for (int64_t column = 0; column < patch.columns; ++column) {
      const float* pixel =
          input + (patch.first + row * patch.row_stride + column * patch.column_stride);
      WHIMBREL_UNROLL
      for (int v = 0; v < vectors; ++v) {
        const V value = load(pixel + v * lanes, count);
        results[v] = averages ? results[v] + value : maximum(results[v], value);
      }
    }
  }
  WHIMBREL_UNROLL
  for (int v = 0; v < vectors; ++v) {
    store(averages ? results[v] * splat(patch.scale) : results[v], output + v * lanes, count);
  }
}

template <bool averages>
void pool_lines(const PoolJob& job, Interval lines) {
  const auto [y, x, channels] = job.window;
  const auto counted = [&](const Window2D::Axis& axis, int64_t start, Interval inside) {
    const Interval taps =
        job.counts_padding ? taps_between(axis, start, -axis.pad_begin, axis.input + axis.pad_end)
                           : inside;
    return taps.end - taps.begin;
  };
  for (int64_t line = lines.begin; line < lines.end; ++line) {
    const int64_t top = window_start(y, line % y.output);
    const Interval rows = taps_between(y, top, 0, y.input);
    const int64_t input_line = line / y.output * y.input + top + rows.begin * y.dilation;
    for (int64_t i = 0; i < x.output; ++i) {
      const int64_t left = window_start(x, i);
      const Interval columns = taps_between(x, left, 0, x.input);
      const Patch patch{
          (input_line * x.input + left + columns.begin * x.dilation) * channels,
          rows.end - rows.begin,
          y.dilation * x.input * channels,
          columns.end - columns.begin,
          x.dilation * channels,
          averages ? 1 / static_cast<float>(counted(y, top, rows) * counted(x, left, columns)) : 1};
      float* output = job.output + (line * x.output + i) * channels;
      int64_t c = 0;
      for (; c + 4 * lanes <= channels; c += 4 * lanes)
        pool_vectors<averages, 4>(job.input + c, patch, output + c, lanes);
      for (; c < channels; c += lanes)
        pool_vectors<averages, 1>(job.input + c, patch, output + c, least(lanes, channels - c));
    }
  }
}

}  // namespace

void pool(const PoolJob& job, Interval lines) {
  job.averages ? pool_lines<true>(job, lines) : pool_lines<false>(job, lines);
}

WHIMBREL_END_KERNELS
