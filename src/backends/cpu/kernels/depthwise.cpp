// Depthwise convolution, with channels across the lanes. A strip of neighbouring outputs is summed
// at once, so that each input is loaded once for all the taps of a kernel row that use it.

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/taps.h"

WHIMBREL_BEGIN_KERNELS
namespace {

struct Strip {
  const Depthwise& job;
  int64_t input;   // the offset of the first input pixel in the first row that is not padding
  Interval rows;   // of the kernel, that are not padding
  int64_t x;       // of the first input pixel
  int64_t output;  // the offset of the first output pixel
  int64_t count;   // of output pixels
};

// A `kernel` of 0 means any width, stride, dilation and number of channels.
template <int width, int kernel, int stride>
HWY_NOINLINE void sum_strip(const Strip& strip, Interval channels) {
  const Depthwise& job = strip.job;
  const Window2D::Axis x = job.window.x;
  const int64_t pixel = job.window.channels;
  const int64_t row_stride = job.window.y.dilation * x.input * pixel;
  const int64_t taps = job.window.y.kernel * x.kernel;
  const auto is_inside = [&](int64_t i) {
    return static_cast<uint64_t>(strip.x + i) < static_cast<uint64_t>(x.input);
  };
  constexpr int span = (width - 1) * stride + kernel;
  uint32_t inside = 0;
  for (int i = 0; i < span; ++i) inside |= (is_inside(i) ? 1U : 0U) << i;

  for (int64_t c = channels.begin; c < channels.end; c += lanes) {
    const int64_t count = kernel > 0 ? lanes : least(lanes, channels.end - c);
    const Block<width, 1> block{strip.output + c, pixel, count, strip.count};
    block.prefetch(job.output);
    const V bias = bias_at(*job.epilogue, c, count);
    V sums[width][1];
    WHIMBREL_UNROLL
    for (auto& sum : sums) sum[0] = bias;
    const float* weights = job.weights + c * taps + strip.rows.begin * x.kernel * lanes;
    int64_t line = strip.input + c;
    for (int64_t row = strip.rows.begin; row < strip.rows.end; ++row, line += row_stride) {
      if constexpr (kernel > 0) {
        V w[kernel];
        WHIMBREL_UNROLL
        for (int tap = 0; tap < kernel; ++tap, weights += lanes) w[tap] = load(weights);
        const float* input = job.input + line;
        make_opaque(inside);
        WHIMBREL_UNROLL
        for (int i = 0; i < span; ++i, input += pixel) {
          make_opaque(input);
          if (HWY_UNLIKELY((inside & 1U << i) == 0)) continue;
          const V value = load(input);
          WHIMBREL_UNROLL
          for (int o = 0; o < width; ++o) {
            const int tap = i - o * stride;
            if (tap >= 0 && tap < kernel) sums[o][0] = hn::MulAdd(value, w[tap], sums[o][0]);
          }
        }
      } else {
        for (int64_t tap = 0; tap < x.kernel; ++tap, weights += lanes) {
          WHIMBREL_UNROLL
          for (int o = 0; o < width; ++o) {
            const int64_t i = o * x.stride + tap * x.dilation;
            if (!is_inside(i)) continue;
            sums[o][0] =
                hn::MulAdd(load(job.input + line + i * pixel, count), load(weights), sums[o][0]);
          }
        }
      }
    }
    block.finish(sums, *job.epilogue, job.output);
  }
}

using SumStrip = void (*)(const Strip&, Interval);

template <int width>
SumStrip specialisation(const Window2D::Axis& x) {
  if (x.dilation == 1 && x.stride <= 2) {
    if (x.kernel == 3) return x.stride == 1 ? sum_strip<width, 3, 1> : sum_strip<width, 3, 2>;
    if (x.kernel == 5) return x.stride == 1 ? sum_strip<width, 5, 1> : sum_strip<width, 5, 2>;
    if (x.kernel == 7 && x.stride == 1) return sum_strip<width, 7, 1>;
  }
  return sum_strip<width, 0, 0>;
}

template <int width>
void sum_lines(const Depthwise& job, Interval lines) {
  const auto& [y, x, channels] = job.window;
  const SumStrip sum_whole_vectors = specialisation<width>(x);
  const int64_t whole = channels / lanes * lanes;
  for (int64_t line = lines.begin; line < lines.end; ++line) {
    const int64_t top = window_start(y, line % y.output);
    const Interval rows = taps_between(y, top, 0, y.input);
    const int64_t input_line = line / y.output * y.input + top + rows.begin * y.dilation;
    for (int64_t first = 0; first < x.output; first += width) {
      const int64_t left = window_start(x, first);
      const int64_t pixel = line * x.output + first;
      const Strip strip{job,
                        (input_line * x.input + left) * channels,
                        rows,
                        left,
                        pixel * channels,
                        least(width, x.output - first)};
      sum_whole_vectors(strip, {0, whole});
      if (whole < channels) sum_strip<width, 0, 0>(strip, {whole, channels});
      run_program(*job.epilogue, job.output, channels, {pixel, pixel + strip.count}, {0, channels});
    }
  }
}

}  // namespace

void depthwise(const Depthwise& depthwise, Interval lines) {
  // 8 sums, 7 weights and an input fill 16 registers. 7 sums are better if they need no more
  // strips.
  const int64_t outputs = depthwise.window.x.output;
  if (divide_up(outputs, 7) == divide_up(outputs, 8)) return sum_lines<7>(depthwise, lines);
  sum_lines<8>(depthwise, lines);
}

WHIMBREL_END_KERNELS
