#pragma once

// Which inputs each output of Interpolate reads, and with what weights, along one axis.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "whimbrel/ops/spatial.h"

namespace whimbrel {

/// Keys' cubic kernel with the coefficient `a`.
double cubic_weight(double distance, double a);

/// Linear weights for 8-bit data are multiples of 1/2048, so that every back end can sum exactly.
bool has_fixed_weights(const Interpolate& op, DType dtype);

/// It refers to the operator, and never allocates.
struct Resampling {
  const Interpolate* op = nullptr;
  int64_t input = 1;
  int64_t output = 1;
  double scale = 1;
  bool scale_is_ratio = true;  // exactly output / input
  double start = 0;            // of the region
  double end = 1;
  bool rounds_weights = false;

  /// One for each axis of the data. `target` holds the scales or sizes; `region` may be no tensor.
  static std::array<Resampling, max_rank> of(const Interpolate& op, const Extents& input,
                                             const Extents& output, const Tensor& target,
                                             const Tensor& region, DType dtype = DType::f32);

  bool is_identity() const { return input == output && scale == 1 && start == 0 && end == 1; }
  bool is_outside(int64_t index) const;

  /// Calls `body(input index, weight)` for each tap of an output that is not outside.
  template <class Body>
  void for_each_tap(int64_t index, Body&& body) const {
    if (is_identity()) return body(index, 1.0);
    const double centre = position(index);
    if (op->sampling == Sampling::nearest) return body(nearest(centre), 1.0);
    const auto first = static_cast<int64_t>(std::floor(centre - radius())) + 1;
    const auto last = static_cast<int64_t>(std::floor(centre + radius()));
    double total = 0;
    for (int64_t tap = first; tap <= last; ++tap) total += weight(tap, centre);
    for (int64_t tap = first; tap <= last; ++tap) {
      double share = weight(tap, centre) / total;
      if (rounds_weights) share = std::nearbyint(share * 2048) / 2048;
      if (share != 0) body(std::clamp<int64_t>(tap, 0, input - 1), share);
    }
  }

 private:
  double unscaled(double distance) const;
  double position(int64_t index) const;
  int64_t nearest(double position) const;
  double sharpness() const { return op->antialias ? std::min(scale, 1.0) : 1; }
  double radius() const { return (op->sampling == Sampling::cubic ? 2 : 1) / sharpness(); }
  double weight(int64_t tap, double centre) const;
};

/// The one scale with which `aspect` meets the sizes in `target`.
double common_scale(const Interpolate& op, const Extents& input, const Tensor& target);

/// The axis of the data that an entry of the scales or sizes is for.
size_t resampled_axis(const Interpolate& op, int64_t entry, size_t rank);

}  // namespace whimbrel
