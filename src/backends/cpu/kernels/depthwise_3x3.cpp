// The commonest depthwise kernel is small enough to stay in registers. A few lines of output then
// move along together, and each column of input is loaded once for all the windows that hold it.

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/taps.h"

WHIMBREL_BEGIN_KERNELS
namespace {

template <int height, int stride>
HWY_NOINLINE HWY_FLATTEN void sweep(const Depthwise& given, int64_t line) {
  constexpr int rows = (height - 1) * stride + 3;
  const Depthwise job = given;
  const auto& [y, x, channels] = job.window;
  const Ending ending(*job.epilogue, job.output);
  const int64_t pitch = x.input * channels;
  const int64_t top = window_start(y, line % y.output);
  const float* const picture = job.input + line / y.output * y.input * pitch;
  // Only the first and the last row can be padding.
  const bool has_first = top >= 0;
  const bool has_last = top + rows <= y.input;

  for (int64_t c = 0; c < channels; c += lanes) {
    const int64_t count = least(lanes, channels - c);
    const V bias = bias_at(*job.epilogue, c, count);
    V weights[3][3];
    WHIMBREL_UNROLL
    for (int i = 0; i < 9; ++i) weights[i / 3][i % 3] = load_once(job.weights + c * 9 + i * lanes);

    V column[rows];
    const float* from = picture + top * pitch + c;
    const auto load_column = [&]() HWY_ATTR {
      WHIMBREL_UNROLL
      for (int r = 0; r < rows; ++r) {
        const bool exists = (r > 0 || has_first) && (r + 1 < rows || has_last);
        column[r] = exists ? load_once(from + r * pitch, count) : zero();
        __builtin_prefetch(from + r * pitch + 4 * stride * channels);
      }
      from += channels;
    };
    const auto with_taps = [&](int tap, int o, V sum) HWY_ATTR {
      WHIMBREL_UNROLL
      for (int k = 0; k < 3; ++k) sum = hn::MulAdd(column[o * stride + k], weights[k][tap], sum);
      return sum;
    };
    // The sums of the next output, and with a stride of 1 of the one after it.
    V next[height];
    V later[height];
    for (int o = 0; o < height; ++o) next[o] = later[o] = bias;
    if (x.pad_begin == 0) {
      load_column();
      for (int o = 0; o < height; ++o) next[o] = with_taps(0, o, bias);
    }
    if (stride == 1) {
      load_column();
      for (int o = 0; o < height; ++o) {
        next[o] = with_taps(1, o, next[o]);
        later[o] = with_taps(0, o, bias);
      }
    }
    Block<height, 1> block{line * x.output * channels + c, x.output * channels, count};
    const int64_t whole = (x.input + x.pad_begin - 3) / stride + 1;
    for (int64_t i = 0; i < x.output; ++i, block.offset += channels) {
      if (stride == 2) {
        load_column();
        for (int o = 0; o < height; ++o) next[o] = with_taps(1, o, next[o]);
      }
      V sums[height][1];
      if (HWY_LIKELY(i < whole)) {
        load_column();
        WHIMBREL_UNROLL
        for (int o = 0; o < height; ++o) {
          sums[o][0] = with_taps(2, o, next[o]);
          if (stride == 1) next[o] = with_taps(1, o, later[o]);
          (stride == 1 ? later[o] : next[o]) = with_taps(0, o, bias);
        }
      } else {
        for (int o = 0; o < height; ++o) sums[o][0] = next[o];
      }
      block.finish(sums, ending);
    }
  }
  run_program(*job.epilogue, job.output, channels, {line * x.output, (line + height) * x.output},
              {0, channels});
}

template <int stride, int height = 4>
HWY_INLINE void sweep_lines(const Depthwise& job, Interval lines) {
  for (; lines.begin + height <= lines.end; lines.begin += height)
    sweep<height, stride>(job, lines.begin);
  if constexpr (height > 1) sweep_lines<stride, height - 1>(job, lines);
}

bool suits(const Window2D::Axis& axis, int64_t stride) {
  return axis.kernel == 3 && axis.stride == stride && axis.dilation == 1 && axis.input >= 3 &&
         axis.pad_begin <= 1 && axis.pad_end <= 1;
}

}  // namespace

bool depthwise_3x3(const Depthwise& job, Interval lines) {
  const auto& [y, x, channels] = job.window;
  if (!has_masks || job.members > 1 || x.stride > 2 || !suits(x, x.stride) || !suits(y, x.stride))
    return false;
  while (lines.begin < lines.end) {
    const Interval in_picture{lines.begin,
                              least(lines.end, (lines.begin / y.output + 1) * y.output)};
    x.stride == 1 ? sweep_lines<1>(job, in_picture) : sweep_lines<2>(job, in_picture);
    lines.begin = in_picture.end;
  }
  return true;
}

WHIMBREL_END_KERNELS
