#include "backends/cpu/kernels/integer/words.h"
#include "backends/cpu/kernels/taps.h"

WHIMBREL_BEGIN_KERNELS
namespace {

HWY_INLINE void fill(int32_t* to, int64_t count, int32_t word) {
  for (int64_t i = 0; i < count; i += lanes) store(hn::Set(words, word), to + i);
}

// For the output lines from `line` on. The left padding is in place already.
void interleave_lines(const IntegerDepthwise& job, int64_t line, int32_t padding, int32_t* planes) {
  const auto& [y, x, channels] = job.window;
  const int64_t length = x.input * channels;
  const uint8_t* picture = job.input + line / y.output * y.input * length;
  const int64_t top = window_start(y, line % y.output);
  const int64_t needed = (job.lines_at_once - 1) * y.stride + y.kernel;
  for (int64_t plane = 0; plane < job.planes; ++plane) {
    const uint8_t* lines[numbers_per_word];
    for (int i = 0; i < numbers_per_word; ++i) {
      const int64_t tap = plane * numbers_per_word + i;
      const int64_t row = top + tap * y.dilation;
      lines[i] = tap < needed && row >= 0 && row < y.input ? picture + row * length : nullptr;
    }
    int32_t* to = planes + plane * job.plane_words + x.pad_begin * channels;
    interleave(lines, length, job.flip, job.zero_point, to);
    // The rest of the right padding is in place too.
    store(hn::Set(words, padding), to + length);
  }
}

// The second line goes `stride` after the first, if `keeps_second`.
template <int lines, bool narrows>
HWY_NOINLINE HWY_FLATTEN void sum_lines(const IntegerDepthwise& given, const int32_t* planes,
                                        uint8_t* out, int64_t stride, bool keeps_second) {
  const IntegerDepthwise job = given;
  const Narrower narrow(job.narrowing);
  const IntegerDepthwise::Place* places = job.places;
  for (int64_t left = job.window.x.output * job.pixel_pitch; left > 0;
       left -= byte_lanes, out += byte_lanes * (narrows ? 1 : 4), places += 4) {
    int64_t word[4];
    int64_t channel[4];
    W sums[lines][4];
    WHIMBREL_UNROLL
    for (int v = 0; v < 4; ++v) {
      word[v] = places[v].word;
      channel[v] = places[v].channel;
      WHIMBREL_UNROLL
      for (auto& line : sums) line[v] = load(job.bias + channel[v]);
    }
    const int32_t* weights = job.weights;
    for (int64_t tap = 0; tap < job.taps; ++tap) {
      const int32_t* input = planes + job.tap_offsets[tap];
      W x[4];
      WHIMBREL_UNROLL
      for (int v = 0; v < 4; ++v) x[v] = load(input + word[v]);
      WHIMBREL_UNROLL
      for (int line = 0; line < lines; ++line, weights += job.channel_pitch) {
        make_opaque(weights);
        WHIMBREL_UNROLL
        for (int v = 0; v < 4; ++v)
          sums[line][v] = dot(x[v], load_weights(weights + channel[v]), sums[line][v]);
      }
    }
    if constexpr (!narrows) {
      WHIMBREL_UNROLL
      for (int i = 0; i < 4 * lines; ++i) {
        const int64_t at = i % 4 * byte_lanes;
        if ((i < 4 || keeps_second) && at < 4 * left)
          store(bytes, hn::BitCast(bytes, sums[i / 4][i % 4]), out + i / 4 * stride + at,
                4 * left - at);
      }
      continue;
    }
    V scales[4];
    WHIMBREL_UNROLL
    for (int v = 0; v < 4; ++v) scales[v] = load(job.scales + channel[v]);
    WHIMBREL_UNROLL
    for (int line = 0; line < lines; ++line) {
      const auto step = [&](int v) HWY_ATTR { return scaled(sums[line][v], scales[v]); };
      if (line == 0 || keeps_second)
        store(bytes, narrow(step(0), step(1), step(2), step(3)), out + line * stride, left);
    }
  }
}

}  // namespace

void depthwise(const IntegerDepthwise& job, Interval lines, int32_t* scratch) {
  const auto& [y, x, channels] = job.window;
  const auto number = static_cast<uint8_t>(job.zero_point ^ job.flip);
  const uint32_t bits =
      numbers_per_word == 4 ? number : static_cast<uint16_t>(static_cast<int8_t>(number));
  const auto padding = static_cast<int32_t>(bits * word_of_ones);
  for (int64_t plane = 0; plane < job.planes; ++plane) {
    int32_t* start = scratch + plane * job.plane_words;
    fill(start, x.pad_begin * channels, padding);
    fill(start + (x.pad_begin + x.input) * channels, x.pad_end * channels, padding);
  }

  const bool is_compact = job.pixel_pitch == channels;
  const int64_t size = job.scales != nullptr ? 1 : 4;
  const auto sum = job.scales != nullptr
                       ? (job.lines_at_once == 2 ? sum_lines<2, true> : sum_lines<1, true>)
                       : (job.lines_at_once == 2 ? sum_lines<2, false> : sum_lines<1, false>);
  auto* loose = reinterpret_cast<uint8_t*>(scratch + job.planes * job.plane_words);
  for (int64_t line = lines.begin, count = 0; line < lines.end; line += count) {
    count = least(job.lines_at_once, least(lines.end - line, y.output - line % y.output));
    interleave_lines(job, line, padding, scratch);
    uint8_t* out = job.output + line * x.output * channels * size;
    sum(job, scratch, is_compact ? out : loose, x.output * job.pixel_pitch * size, count == 2);
    for (int64_t pixel = 0; !is_compact && pixel < count * x.output; ++pixel) {
      for_each_vector<byte_lanes>(channels * size, [&](int64_t at, int64_t left) HWY_ATTR {
        store(bytes, load(loose + pixel * job.pixel_pitch * size + at, left),
              out + pixel * channels * size + at, left);
      });
    }
  }
}

WHIMBREL_END_KERNELS
