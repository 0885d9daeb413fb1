#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/patches.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// Several vectors at once, so that no one chain of results holds the loop up. They lie `step` apart
// in the input, and `output_step` in the output.
template <bool averages, int vectors>
HWY_INLINE void pool_vectors(const float* input, const Patch& patch, float* output, int64_t count,
                             int64_t step = lanes, int64_t output_step = lanes) {
  V results[vectors];
  for (V& result : results) result = splat(averages ? 0 : -infinity);
  for (int64_t row = 0; row < patch.rows; ++row) {
    for (int64_t column = 0; column < patch.columns; ++column) {
      const float* pixel =
          input + (patch.first + row * patch.row_stride + column * patch.column_stride);
      WHIMBREL_UNROLL
      for (int v = 0; v < vectors; ++v) {
        const V value = load(pixel + v * step, count);
        results[v] = averages ? results[v] + value : maximum(results[v], value);
      }
    }
  }
  WHIMBREL_UNROLL
  for (int v = 0; v < vectors; ++v) {
    store(averages ? results[v] * splat(1 / static_cast<float>(patch.counted)) : results[v],
          output + v * output_step, count);
  }
}

// In blocks, so that rounding does not grow with the size of the window.
constexpr int64_t block_terms = 256;

HWY_NOINLINE void average_widely(const float* input, const Patch& patch, float* output,
                                 int64_t channels) {
  for_each_vector(channels, [&](int64_t c, int64_t count) HWY_ATTR {
    V total = zero();
    for (int64_t row = 0; row < patch.rows; ++row) {
      const float* line = input + patch.first + row * patch.row_stride + c;
      for (int64_t first = 0; first < patch.columns; first += block_terms) {
        V part = zero();
        for (int64_t i = first; i < least(patch.columns, first + block_terms); ++i)
          part += load(line + i * patch.column_stride, count);
        total += part;
      }
    }
    store(total / splat(static_cast<float>(patch.counted)), output + c, count);
  });
}

template <bool averages>
HWY_INLINE void pool_pixel(const float* input, const Patch& patch, float* output,
                           int64_t channels) {
  int64_t c = 0;
  for (; c + 4 * lanes <= channels; c += 4 * lanes)
    pool_vectors<averages, 4>(input + c, patch, output + c, lanes);
  for (; c < channels; c += lanes)
    pool_vectors<averages, 1>(input + c, patch, output + c, least(lanes, channels - c));
}

template <bool averages>
void pool_lines(const PoolJob& job, Interval lines) {
  const int64_t channels = job.window.channels;
  for_each_patch(job.window, job.counts_padding, lines,
                 [&](const Patch& patch, int64_t offset) HWY_ATTR {
                   const float* input = job.input;
                   float* output = job.output + offset;
                   const bool is_wide = averages && patch.rows * patch.columns > 4 * block_terms;
                   int64_t left = patch.pixels;
                   for (; left >= 4 && !is_wide;
                        left -= 4, input += 4 * patch.pixel_stride, output += 4 * channels) {
                     for_each_vector(channels, [&](int64_t c, int64_t count) HWY_ATTR {
                       pool_vectors<averages, 4>(input + c, patch, output + c, count,
                                                 patch.pixel_stride, channels);
                     });
                   }
                   for (; left > 0; --left, input += patch.pixel_stride, output += channels) {
                     is_wide ? average_widely(input, patch, output, channels)
                             : pool_pixel<averages>(input, patch, output, channels);
                   }
                 });
}

}  // namespace

void pool(const PoolJob& job, Interval lines) {
  job.averages ? pool_lines<true>(job, lines) : pool_lines<false>(job, lines);
}

WHIMBREL_END_KERNELS
