#pragma once

// Where RoiPool's bins and samples lie.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/check.h"
#include "whimbrel/ops/regions.h"

namespace whimbrel {

/// A box along one axis of the map.
class BoxSide {
 public:
  BoxSide(const RoiPool& op, double low, double high, int64_t bins, int64_t extent)
      : extent_(extent) {
    low *= op.scale;
    high *= op.scale;
    require(std::abs(low) < INT32_MAX && std::abs(high) < INT32_MAX,
            "a box cannot reach from {} to {}", low, high);
    const bool is_whole = op.binning == Binning::whole_max;
    start_ = is_whole ? std::round(low) : low - (op.half_pixel ? 0.5 : 0);
    length_ = is_whole ? std::round(high) - start_ + 1 : high - low;
    if (is_whole || !op.half_pixel) length_ = std::max(length_, 1.0);
    bins_ = static_cast<double>(bins);
    samples_ = op.samples > 0
                   ? op.samples
                   : static_cast<int64_t>(std::ceil(static_cast<float>(length_ / bins_)));
    if (!is_whole && samples_ > max_samples) {
      fail(ErrorCode::limit, "a bin may have at most {} samples a side, but one has {}",
           max_samples, samples_);
    }
  }

  struct Tap {
    int64_t index = 0;
    double weight = 0;
  };

  int64_t samples() const { return std::max<int64_t>(samples_, 0); }

  /// A sample more than one element off the map has no weight.
  std::array<Tap, 2> taps(int64_t bin, int64_t sample) const {
    const double part = (static_cast<double>(sample) + 0.5) / static_cast<double>(samples_);
    const double position = border(static_cast<double>(bin) + part);
    if (position < -1 || position > static_cast<double>(extent_)) return {};
    const double inside = std::clamp(position, 0.0, static_cast<double>(extent_ - 1));
    const auto below = static_cast<int64_t>(inside);
    const double past = inside - static_cast<double>(below);
    return {Tap{below, 1 - past}, Tap{std::min(below + 1, extent_ - 1), past}};
  }

  int64_t first(int64_t bin) const { return clipped(std::floor(border(static_cast<double>(bin)))); }
  int64_t end(int64_t bin) const {
    return clipped(std::ceil(border(static_cast<double>(bin + 1))));
  }

 private:
  // Bounds the work for one bin, whatever the box.
  static constexpr int64_t max_samples = 4096;

  double border(double bin) const { return start_ + bin * length_ / bins_; }
  int64_t clipped(double index) const {
    return std::clamp<int64_t>(static_cast<int64_t>(index), 0, extent_);
  }

  int64_t extent_;
  double start_ = 0;
  double length_ = 0;
  double bins_ = 1;
  int64_t samples_ = 0;
};

/// One box of the operator's inputs, validated.
struct PooledBox {
  PooledBox(const RoiPool& op, InTensors in, int64_t box)
      : picture(in[2].integer_at(box)),
        x(op, in[1].number_at(4 * box), in[1].number_at(4 * box + 2), op.width, in[0].shape()[3]),
        y(op, in[1].number_at(4 * box + 1), in[1].number_at(4 * box + 3), op.height,
          in[0].shape()[2]) {
    require(picture >= 0 && picture < in[0].shape()[0], "box {} is in picture {}, but there are {}",
            box, picture, in[0].shape()[0]);
  }

  int64_t picture;
  BoxSide x;
  BoxSide y;
};

}  // namespace whimbrel
