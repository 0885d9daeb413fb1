#include "backends/cpu/workloads/vision/resampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "backends/cpu/workloads/vision/workloads.h"
#include "core/strides.h"
#include "ops/vision/orientation.h"

namespace whimbrel::cpu {
namespace {

using vision::Taps;

constexpr int band = FilterAcross::band;
constexpr int64_t cache_line = 64;

// How many inputs lie between the first and the last that are read.
int64_t reach_of(const Taps& taps) {
  return taps.count() == 0 ? 0 : taps.first.back() - taps.first.front() + taps.length;
}

int64_t line_bytes_for(const Taps& taps, int64_t channels) {
  return round_up((reach_of(taps) + 1) * channels + picture_slack, cache_line);
}

// Goes through the inputs that some outputs read, in order, and then repeats the last.
class NeededRows {
 public:
  NeededRows(const Taps& taps, Interval outputs) : taps_(taps), outputs_(outputs) {}

  int64_t next() {
    const auto end = [&] { return taps_.first[outputs_.begin] + taps_.length; };
    while (row_ >= end() && outputs_.begin + 1 < outputs_.end) ++outputs_.begin;
    row_ = std::clamp(row_, end() - taps_.length, end() - 1);
    return row_++;
  }

 private:
  const Taps& taps_;
  Interval outputs_;
  int64_t row_ = 0;
};

}  // namespace

const uint8_t* Lines::get(const PictureKernels& kernels, int64_t row, int64_t column, int64_t count,
                          uint8_t* buffer) const {
  if (frame != nullptr) {
    const int64_t odd = column % 2;
    convert_yuv(kernels, *frame, bytes, row, column - odd, count + odd, buffer);
    return buffer + odd * channels;
  }
  const std::span rest = bytes.subspan(place(row, column) - bytes.data());
  if (count * channels + picture_slack <= std::ssize(rest)) return rest.data();
  std::memcpy(buffer, rest.data(), count * channels);
  return buffer;
}

const uint8_t* Lines::place(int64_t row, int64_t column) const {
  return &bytes[frame != nullptr ? frame->y.at(row, column) : row * stride + column * channels];
}

Resampler::Passes::Passes(const Taps& across, const Taps& down, int64_t channels)
    : across(across),
      down(down),
      line_bytes(line_bytes_for(across, channels)),
      ring_rows(std::bit_ceil<uint64_t>(down.length + band - 1)),
      ring_pitch(round_up(across.count() * channels * 2 + picture_slack, cache_line) / 2) {}

int64_t Resampler::Passes::bytes() const { return band * line_bytes + ring_rows * ring_pitch * 2; }

Resampler::Resampler(const PictureKernels& kernels, const vision::Separable& filter,
                     int64_t channels)
    : kernels_(kernels),
      filter_(filter),
      channels_(channels),
      passes_(filter.down_first ? Passes(filter.rows, filter.columns, channels)
                                : Passes(filter.columns, filter.rows, channels)) {}

size_t Resampler::working_bytes() const {
  if (!filter_.down_first) return passes_.bytes();
  const int64_t pixels = 2 * reach_of(filter_.rows) * reach_of(filter_.columns) +
                         filter_.rows.count() * filter_.columns.count();
  return round_up(passes_.bytes() + line_bytes_for(filter_.columns, channels_) + pixels * channels_,
                  cache_line);
}

int64_t Resampler::operations() const {
  if (filter_.down_first) return 0;
  const Taps& rows = filter_.rows;
  const int64_t lines = std::min(reach_of(rows), rows.count() * rows.length);
  return lines * filter_.columns.count() * (filter_.columns.length + 2) / band;
}

void Resampler::run(const Lines& input, const vision::Target& output, Interval rows,
                    std::byte* work) const {
  if (output.height == 0 || output.width == 0) return;
  if (filter_.down_first) return run_turned(input, output, work);
  if (!filter_.is_copy) return filter(input, {}, output, rows, work);
  copy(input, output.part({rows.begin, 0, rows.end - rows.begin, output.width}),
       filter_.rows.first[rows.begin], work);
}

// `origin` is the pixel that the input starts at, in the numbers that the taps use.
void Resampler::filter(const Lines& input, vision::Size origin, const vision::Target& output,
                       Interval rows, std::byte* work) const {
  constexpr int kept_bits = vision::Separable::fraction_bits;
  const Taps& across = passes_.across;
  const Taps& down = passes_.down;
  auto* buffers = reinterpret_cast<uint8_t*>(work);
  auto* ring = reinterpret_cast<int16_t*>(work + band * passes_.line_bytes);
  FilterAcross first_pass{.in = {},
                          .next = {},
                          .out = {},
                          .first = across.first.data(),
                          .weights = across.weights.data(),
                          .pairs = across.pitch() / 2,
                          .count = across.count(),
                          .channels = channels_,
                          .shift = across.bits - kept_bits,
                          .lowest = filter_.lowest(),
                          .highest = filter_.highest()};
  FilterDown second_pass{.ring = ring,
                         .pitch = passes_.ring_pitch,
                         .mask = passes_.ring_rows - 1,
                         .start = 0,
                         .weights = nullptr,
                         .pairs = down.pitch() / 2,
                         .shift = down.bits + kept_bits,
                         .out = nullptr,
                         .length = output.width * channels_};

  const int64_t column = across.first[0] - origin.width;
  NeededRows needed(down, rows);
  std::array<int64_t, band> coming{};
  for (int64_t& row : coming) row = needed.next() - origin.height;
  for (int64_t y = rows.begin, made = 0; y < rows.end; ++y) {
    if (y > rows.begin) {
      second_pass.start += std::min<int64_t>(down.first[y] - down.first[y - 1], down.length);
    }
    while (made < second_pass.start + down.length) {
      for (int i = 0; i < band; ++i, ++made) {
        first_pass.in[i] = input.get(kernels_, coming[i], column, reach_of(across),
                                     buffers + i * passes_.line_bytes);
        coming[i] = needed.next() - origin.height;
        first_pass.next[i] = input.place(coming[i], column);
        first_pass.out[i] = ring + (made & second_pass.mask) * passes_.ring_pitch;
      }
      kernels_.filter_across(first_pass);
    }
    second_pass.weights = down.weights_of(y);
    second_pass.out = output.at(y, 0);
    kernels_.filter_down(second_pass);
  }
}

void Resampler::copy(const Lines& input, const vision::Target& output, int64_t top,
                     std::byte* work) const {
  for (int64_t y = 0; y < output.height; ++y) {
    const uint8_t* line = input.get(kernels_, top + y, filter_.columns.first[0], output.width,
                                    reinterpret_cast<uint8_t*>(work));
    std::memcpy(output.at(y, 0), line, output.width * channels_);
  }
}

// The kernels go across first, so the picture is put on its side for them.
void Resampler::run_turned(const Lines& input, const vision::Target& output,
                           std::byte* work) const {
  std::byte* next = work + passes_.bytes() + line_bytes_for(filter_.columns, channels_);
  const auto take = [&](int64_t height, int64_t width) {
    const vision::Target pixels{reinterpret_cast<uint8_t*>(next), height, width, channels_};
    next += height * pixels.stride;
    return pixels;
  };
  const vision::Target part = take(reach_of(filter_.rows), reach_of(filter_.columns));
  const vision::Target turned = take(part.width, part.height);
  const vision::Target result = take(output.width, output.height);
  constexpr vision::Orientation turn{.swaps_axes = true};

  copy(input, part, filter_.rows.first[0], work);
  turn.apply(part.as_source(), turned);
  filter({std::span(turned.data, turned.height * turned.stride), channels_, turned.stride},
         {filter_.columns.first[0], filter_.rows.first[0]}, result, {0, result.height}, work);
  turn.apply(result.as_source(), output);
}

}  // namespace whimbrel::cpu
