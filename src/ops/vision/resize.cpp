// Filters across, clips, then filters down, as Pillow does. Both passes are one loop, a weighted
// sum of short lines, which compilers vectorise for any CPU. To make lines for the first pass, a
// band of rows is turned on its side. The output is made in strips, so that all working memory
// fits the stack unless the picture shrinks several hundred times.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory_resource>
#include <utility>

#include "core/strides.h"
#include "ops/vision/picture.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel::vision {
namespace {

constexpr int64_t band = 8;
constexpr int64_t lanes = band * max_channels;
// Kept between the passes. With at most 18 bits in a weight, a sum fits 32 bits.
constexpr int fraction_bits = 4;

// The input positions that one output position reads.
struct Window {
  int64_t first = 0;
  int64_t count = 0;
};

// The filter along one axis.
class Filter {
 public:
  Filter(int64_t from, int64_t to, Interpolation interpolation)
      : extent_(from),
        cubic_(interpolation == Interpolation::bicubic),
        scale_(static_cast<double>(from) / static_cast<double>(to)),
        stretch_(std::max(scale_, 1.0)),
        support_(cubic_ ? 2 * stretch_ : stretch_),
        bits_(std::min(14 + std::ilogb(stretch_), 18)) {}

  int bits() const { return bits_; }
  int64_t max_count() const { return std::min(static_cast<int64_t>(2 * support_) + 2, extent_); }

  Window window(int64_t position) const {
    const auto edge = [&](double side) {
      return std::clamp<int64_t>(std::llround(center(position) + side), 0, extent_);
    };
    const int64_t first = edge(-support_);
    return {first, edge(support_) - first};
  }

  // Rounding the running total makes the weights sum to exactly one.
  void weigh(int64_t position, int16_t* weights) const {
    const auto [first, count] = window(position);
    const double step = 1 / stretch_;
    const double start = (static_cast<double>(first) + 0.5 - center(position)) * step;
    const auto weight = [&](int64_t tap) { return at(start + static_cast<double>(tap) * step); };
    double total = 0;
    for (int64_t tap = 0; tap < count; ++tap) total += weight(tap);
    const double unit = (1 << bits_) / total;
    double owed = 0;
    for (int64_t tap = 0; tap < count; ++tap) {
      owed += weight(tap) * unit;
      weights[tap] = static_cast<int16_t>(owed + std::copysign(0.5, owed));
      owed -= weights[tap];
    }
  }

 private:
  double center(int64_t position) const { return (static_cast<double>(position) + 0.5) * scale_; }

  // A triangle, or Keys's cubic with a = -0.5.
  double at(double distance) const {
    const double x = std::abs(distance);
    if (!cubic_) return std::max(1 - x, 0.0);
    if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
  }

  int64_t extent_;
  bool cubic_;
  double scale_, stretch_, support_;
  int bits_;
};

// The weighted sum of `line(0)`, `line(1)` ..., shifted right with rounding and clipped.
template <class Result, int16_t highest, class Lines>
std::array<Result, lanes> blend(Lines line, const int16_t* weights, int64_t count, int shift) {
  std::array<int32_t, lanes> sums;
  sums.fill(1 << (shift - 1));
  for (int64_t tap = 0; tap < count; ++tap) {
    const auto* values = line(tap);
    const int16_t weight = weights[tap];
    for (int64_t i = 0; i < lanes; ++i) sums[i] += weight * static_cast<int16_t>(values[i]);
  }
  std::array<Result, lanes> result;
  for (int64_t i = 0; i < lanes; ++i) {
    const auto value = static_cast<int16_t>(sums[i] >> shift);
    result[i] = static_cast<Result>(std::min(std::max(value, int16_t{0}), highest));
  }
  return result;
}

// A picture, perhaps seen with its axes swapped.
template <class Byte>
struct View {
  View(std::span<Byte> bytes, const Extents& shape, bool swapped)
      : bytes(bytes),
        height(shape[0]),
        width(shape[1]),
        channels(shape[2]),
        down(width * channels),
        right(channels) {
    if (swapped) std::swap(height, width);
    if (swapped) std::swap(down, right);
  }

  std::span<Byte> bytes;
  int64_t height, width, channels;
  int64_t down, right;  // strides
};

class Resizer {
 public:
  Resizer(const View<const uint8_t>& in, const View<uint8_t>& out, Interpolation interpolation,
          std::pmr::memory_resource* memory)
      : in_(in),
        out_(out),
        channels_(in.channels),
        across_(in.width, out.width, interpolation),
        down_(in.height, out.height, interpolation),
        ring_rows_(std::bit_ceil<uint64_t>(down_.max_count() + band)),
        strip_(std::max<int64_t>(3072 / std::max(across_.max_count(), ring_rows_), 1)),
        pitch_(round_up((strip_ - 1) * channels_ + max_channels, lanes)),
        windows_(strip_, memory),
        weights_across_(strip_ * across_.max_count(), memory),
        weights_down_(down_.max_count(), memory),
        turned_(memory),
        ring_(ring_rows_ * pitch_, memory),
        line_(pitch_, memory) {
    const int64_t step = ceil_div(in.width, out.width);
    turned_.resize(std::min(strip_ * step + across_.max_count(), in.width) * lanes);
  }

  void run() {
    for (int64_t left = 0; left < out_.width; left += strip_) {
      const int64_t width = std::min(strip_, out_.width - left);
      for (int64_t x = 0; x < width; ++x) {
        windows_[x] = across_.window(left + x);
        across_.weigh(left + x, &weights_across_[x * across_.max_count()]);
      }
      for (int64_t y = 0, filtered = 0; y < out_.height; ++y) {
        const Window rows = down_.window(y);
        for (; filtered < rows.first + rows.count; filtered += band) filter_across(filtered, width);
        filter_down(y, rows, left, width);
      }
    }
  }

 private:
  int16_t* ring_row(int64_t y) { return &ring_[(y & (ring_rows_ - 1)) * pitch_]; }

  // Moves whole words, except where one would pass the end of the picture.
  void turn_band(int64_t top, Window columns) {
    const int64_t right = in_.right;
    for (int64_t row = 0; row < std::min(band, in_.height - top); ++row) {
      const int64_t start = (top + row) * in_.down + columns.first * right;
      const bool has_slack =
          start + (columns.count - 1) * right + max_channels <= std::ssize(in_.bytes);
      const uint8_t* from = &in_.bytes[start];
      uint8_t* to = &turned_[row * max_channels];
      const auto copy = [&](int64_t bytes) {
#pragma GCC unroll 4
        for (int64_t x = 0; x < columns.count; ++x) {
          std::memcpy(to + x * lanes, from + x * right, bytes);
        }
      };
      has_slack ? copy(max_channels) : copy(channels_);
    }
  }

  void filter_across(int64_t top, int64_t width) {
    const int64_t first = windows_[0].first;
    turn_band(top, {first, windows_[width - 1].first + windows_[width - 1].count - first});
    int16_t* rows = ring_row(top);
    const int64_t stride = across_.max_count();
    const int64_t pitch = pitch_;
    for (int64_t x = 0; x < width; ++x, rows += channels_) {
      const uint8_t* lines = &turned_[(windows_[x].first - first) * lanes];
      const auto column = blend<int16_t, 255 << fraction_bits>(
          [&](int64_t tap) { return lines + tap * lanes; }, &weights_across_[x * stride],
          windows_[x].count, across_.bits() - fraction_bits);
      // Spare channels are overwritten by the next pixel.
#pragma GCC unroll 8
      for (int64_t row = 0; row < band; ++row) {
        std::memcpy(rows + row * pitch, &column[row * max_channels], max_channels * sizeof(*rows));
      }
    }
  }

  void filter_down(int64_t y, Window rows, int64_t left, int64_t width) {
    down_.weigh(y, weights_down_.data());
    uint8_t* to = &out_.bytes[y * out_.down + left * out_.right];
    uint8_t* line = out_.right == channels_ ? to : line_.data();
    for (int64_t i = 0, size = width * channels_; i < size; i += lanes) {
      const auto part =
          blend<uint8_t, 255>([&](int64_t tap) { return ring_row(rows.first + tap) + i; },
                              weights_down_.data(), rows.count, down_.bits() + fraction_bits);
      std::copy_n(part.begin(), std::min(lanes, size - i), line + i);
    }
    for (int64_t x = 0; line != to && x < width; ++x) {
      std::memcpy(to + x * out_.right, line + x * channels_, channels_);
    }
  }

  View<const uint8_t> in_;
  View<uint8_t> out_;
  int64_t channels_;
  Filter across_, down_;
  int64_t ring_rows_, strip_, pitch_;
  std::pmr::vector<Window> windows_;  // of the strip's columns
  std::pmr::vector<int16_t> weights_across_, weights_down_;
  std::pmr::vector<uint8_t> turned_;  // [column][row of the band][channel]
  std::pmr::vector<int16_t> ring_;    // the strip's latest rows, filtered across
  std::pmr::vector<uint8_t> line_;    // a finished row, where the output's is not contiguous
};

}  // namespace

Type Resize::infer(const Inputs& in) const {
  check_picture(in[0]);
  require(size.size() == 1 || size.size() == 2, "expected one or two sizes, but found {}",
          size.size());
  check_size(size.front(), size.back());
  const Shape& shape = in[0].shape;
  if (size.size() == 2) return in[0].with_shape({size[0], size[1], shape[2]});
  if (!shape[0].is_constant() || !shape[1].is_constant()) {
    return in[0].with_shape({Dim::unknown(), Dim::unknown(), shape[2]});
  }
  const Dim shorter = min(shape[0], shape[1]);
  const int64_t height = (shape[0] * size[0] / shorter).value();
  const int64_t width = (shape[1] * size[0] / shorter).value();
  check_size(height, width);
  return in[0].with_shape({height, width, shape[2]});
}

void Resize::evaluate(InTensors in, OutTensors out) const {
  // The cubic overshoots, so the clipping makes the order of the passes visible. Pillow 13 goes
  // down first when the picture loses more than twice as many rows as columns.
  const Extents& from = in[0].shape();
  const Extents& to = out[0].shape();
  const bool swapped = interpolation == Interpolation::bicubic &&
                       from[0] - to[0] > std::max<int64_t>(2 * (from[1] - to[1]), 0);
  std::array<std::byte, size_t{96} << 10> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  Resizer({in[0].values<uint8_t>(), from, swapped}, {out[0].values<uint8_t>(), to, swapped},
          interpolation, &memory)
      .run();
}

}  // namespace whimbrel::vision
