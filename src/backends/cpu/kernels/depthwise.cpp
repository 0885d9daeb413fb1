// Depthwise convolution, with channels across the lanes. A strip of neighbouring outputs is summed
// at once, so that each input is loaded once for all the taps of a kernel row that use it. A strip
// moves down a band of lines before the next channels start, and so finds most of its inputs in L1.
//
// Groups of a few channels, which would leave most lanes of a product idle, go the same way: once
// for each member, with that member's input spread over the lanes of its group.

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/taps.h"

WHIMBREL_BEGIN_KERNELS
namespace {

constexpr int most_band_lines = 8;
constexpr int64_t band_floats = 48 * 1024;
constexpr int64_t large_floats = 1536 * 1024;  // too many to be still in L3

// Where one line of output reads and writes. Offsets are those of pixel 0.
struct Line {
  Interval taps;  // the rows of the kernel that are not in the padding
  int64_t input;  // for the first of those
  int64_t output;
};

struct Band {
  const Depthwise& job;
  int64_t height;
  Line lines[most_band_lines];
  // Strips jump about too much for the CPU to foresee, so in large pictures they fetch the next
  // band from memory: this many vectors of input for each vector of output.
  int64_t inputs_ahead;
  uintptr_t next_input;
  uintptr_t next_output;
};

template <int width>
HWY_INLINE void fetch_ahead(Band& band) {
  constexpr int bytes = width * lanes * sizeof(float);
  const auto fetch = [](uintptr_t& next) {
    WHIMBREL_UNROLL
    for (int i = 0; i < bytes; i += 64) prefetch(next + i);
    next += bytes;
  };
  if (band.inputs_ahead > 0) fetch(band.next_output);
  for (int64_t i = 0; i < band.inputs_ahead; ++i) fetch(band.next_input);
}

// One row of the kernel, over inputs of which `inside` has a bit for each that is not padding.
template <int width, int kernel, int stride, class Spread>
HWY_INLINE void add_row(const Spread& spread, const float* input, int64_t pixel, int64_t count,
                        uint32_t inside, const float* weights, V (&sums)[width][1]) {
  V w[kernel];
  WHIMBREL_UNROLL
  for (int tap = 0; tap < kernel; ++tap) w[tap] = load_once(weights + tap * lanes);
  make_opaque(inside);
  WHIMBREL_UNROLL
  for (int i = 0; i < (width - 1) * stride + kernel; ++i, input += pixel) {
    make_opaque(input);
    if (HWY_UNLIKELY((inside & 1U << i) == 0)) continue;
    const V value = spread(load_once(input, count));
    WHIMBREL_UNROLL
    for (int o = 0; o < width; ++o) {
      const int tap = i - o * stride;
      if (tap >= 0 && tap < kernel) sums[o][0] = hn::MulAdd(value, w[tap], sums[o][0]);
    }
  }
}

// The strips that start at output `first`. A `kernel` of 0 means any width, stride, dilation and
// number of channels.
template <int width, int kernel, int stride, bool grouped = false>
HWY_NOINLINE HWY_FLATTEN void sum_strips(Band& band, int64_t first, Interval channels) {
  const Depthwise job = band.job;
  const Epilogue epilogue = *job.epilogue;
  const Ending ending(epilogue, job.output);
  const Window2D::Axis& x = job.window.x;
  const int64_t pixel = job.window.channels;
  const int64_t row_stride = job.window.y.dilation * x.input * pixel;
  const int64_t left = window_start(x, first);
  const auto is_inside = [&](int64_t i) {
    return static_cast<uint64_t>(left + i) < static_cast<uint64_t>(x.input);
  };
  const int64_t members = grouped ? job.members : 1;
  const hn::RebindToSigned<Floats> ints;
  const auto group_starts = hn::Iota(ints, 0) & hn::Set(ints, static_cast<int32_t>(-members));
  uint32_t inside = 0;
  for (int i = 0; i < (width - 1) * stride + kernel; ++i) inside |= (is_inside(i) ? 1U : 0U) << i;

  for (int64_t c = channels.begin; c < channels.end; c += lanes) {
    const int64_t count = kernel > 0 && !has_masks ? lanes : least(lanes, channels.end - c);
    const V bias = bias_at(epilogue, c, count);
    for (const Line* line = band.lines; line != band.lines + band.height; ++line) {
      const Block<width, 1> block{line->output + first * pixel + c, pixel, count, x.output - first};
      block.prefetch(job.output);
      fetch_ahead<width>(band);
      V sums[width][1];
      WHIMBREL_UNROLL
      for (auto& sum : sums) sum[0] = bias;
      const float* weights =
          job.weights + (c * job.window.y.kernel + line->taps.begin * lanes) * members * x.kernel;
      const float* input = job.input + line->input + left * pixel + c;
      for (int64_t row = line->taps.begin; row < line->taps.end; ++row, input += row_stride) {
        for (int64_t member = 0; member < members; ++member, weights += x.kernel * lanes) {
          const auto spread = [&](V v) HWY_ATTR {
            return grouped ? hn::TableLookupLanes(
                                 v, hn::IndicesFromVec(
                                        floats,
                                        group_starts + hn::Set(ints, static_cast<int32_t>(member))))
                           : v;
          };
          if constexpr (kernel > 0) {
            add_row<width, kernel, stride>(spread, input, pixel, count, inside, weights, sums);
          } else {
            for (int64_t tap = 0; tap < x.kernel; ++tap) {
              const V weight = load(weights + tap * lanes);
              WHIMBREL_UNROLL
              for (int o = 0; o < width; ++o) {
                const int64_t i = o * x.stride + tap * x.dilation;
                if (is_inside(i))
                  sums[o][0] =
                      hn::MulAdd(spread(load(input + i * pixel, count)), weight, sums[o][0]);
              }
            }
          }
        }
      }
      block.finish(sums, ending);
    }
  }
}

using SumStrips = void (*)(Band&, int64_t, Interval);

template <int width>
SumStrips general(const Depthwise& job) {
  return job.members > 1 ? sum_strips<width, 0, 0, true> : sum_strips<width, 0, 0>;
}

template <int width>
SumStrips specialisation(const Depthwise& job) {
  const Window2D::Axis& x = job.window.x;
  if (x.dilation > 1 || x.stride > 2) return general<width>(job);
  if (job.members > 1) {
    if (x.kernel == 3)
      return x.stride == 1 ? sum_strips<width, 3, 1, true> : sum_strips<width, 3, 2, true>;
  } else {
    if (x.kernel == 3) return x.stride == 1 ? sum_strips<width, 3, 1> : sum_strips<width, 3, 2>;
    if (x.kernel == 5) return x.stride == 1 ? sum_strips<width, 5, 1> : sum_strips<width, 5, 2>;
    if (x.kernel == 7 && x.stride == 1) return sum_strips<width, 7, 1>;
  }
  return general<width>(job);
}

template <int width>
void sum_lines(const Depthwise& job, Interval lines) {
  const auto& [y, x, channels] = job.window;
  const SumStrips sum_whole_vectors = specialisation<width>(job);
  const int64_t whole = has_masks ? channels : channels / lanes * lanes;
  const int64_t line_floats = x.input * channels;
  const bool is_large = job.batch * y.input * line_floats > large_floats;
  // Two bands have to fit into L2.
  const int64_t height =
      is_large ? most(least(band_floats / (y.stride * line_floats), most_band_lines), 2)
               : most_band_lines;
  for (int64_t top = lines.begin; top < lines.end; top += height) {
    Band band{job, least(height, lines.end - top),
              {},  is_large ? least(x.stride * y.stride, 4) : 0,
              0,   0};
    for (int64_t line = top; line < top + band.height; ++line) {
      const int64_t start = window_start(y, line % y.output);
      const Interval taps = taps_between(y, start, 0, y.input);
      const int64_t input_line = line / y.output * y.input + start + taps.begin * y.dilation;
      band.lines[line - top] = {taps, input_line * x.input * channels, line * x.output * channels};
    }
    const Line& last = band.lines[band.height - 1];
    band.next_input =
        reinterpret_cast<uintptr_t>(job.input) +
        (last.input + (last.taps.end - last.taps.begin) * y.dilation * line_floats) * sizeof(float);
    band.next_output = reinterpret_cast<uintptr_t>(job.output + last.output + x.output * channels);
    for (int64_t first = 0; first < x.output; first += width) {
      sum_whole_vectors(band, first, {0, whole});
      if (whole < channels) general<width>(job)(band, first, {whole, channels});
    }
    run_program(*job.epilogue, job.output, channels,
                {top * x.output, (top + band.height) * x.output}, {0, channels});
  }
}

}  // namespace

void depthwise(const Depthwise& depthwise, Interval lines) {
  if (depthwise_3x3(depthwise, lines)) return;
  // 8 sums, 7 weights and an input fill 16 registers. 7 sums are better if they need no more
  // strips.
  const int64_t outputs = depthwise.window.x.output;
  if (divide_up(outputs, 7) == divide_up(outputs, 8)) return sum_lines<7>(depthwise, lines);
  sum_lines<8>(depthwise, lines);
}

WHIMBREL_END_KERNELS
