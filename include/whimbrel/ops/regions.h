#pragma once

// Operators that read channels-first feature maps at computed places, and that choose among boxes.

#include <cstdint>
#include <vector>

#include "whimbrel/ops/spatial.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// What the coordinates of a point mean.
enum class Grid : uint8_t {
  outer_edges,    ///< The last axis comes first; -1 and 1 are the outer edges of the map.
  outer_centres,  ///< The same, but they are the centres of its outermost elements.
  indices,        ///< Fractional indices, in the order of the axes.
};

/// What lies beyond the edge of a map.
enum class Beyond : uint8_t { zeros, edge, reflection };

/// Reads a map at points. Inputs: data, [batch, channels, extents...]; points, [batch, any...,
/// coordinates]. The output is [batch, channels, any...].
struct GridSample {
  Sampling sampling = Sampling::linear;
  Grid grid = Grid::outer_edges;
  Beyond beyond = Beyond::zeros;
  WHIMBREL_OPERATOR(GridSample, sampling, grid, beyond)

  static constexpr Traits traits{.min_inputs = 2};
  static Type infer(const Inputs& in);
  void evaluate(InTensors in, OutTensors out) const;
};

/// How each bin of a box gets its value.
enum class Binning : uint8_t {
  sampled_mean,  ///< The mean of bilinear samples.
  sampled_max,   ///< The largest weighted tap of those samples.
  whole_max,     ///< The largest element that the bin touches, with the box rounded to elements.
};

/// Pools each box into `height` by `width` bins. Inputs: data, [batch, channels, rows, columns];
/// boxes, [count, 4], as left, top, right and bottom, which `scale` takes to the data's units; the
/// picture of each box, [count]. A bin has `samples` a side, or for 0 one for each element.
/// Without `half_pixel`, whole coordinates are centres of elements and a box spans at least one.
struct RoiPool {
  Binning binning = Binning::sampled_mean;
  int64_t height = 1;
  int64_t width = 1;
  int64_t samples = 0;
  double scale = 1;
  bool half_pixel = true;
  WHIMBREL_OPERATOR(RoiPool, binning, height, width, samples, scale, half_pixel)

  static constexpr Traits traits{.min_inputs = 3};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// Where each maximum of a channels-first Pool lies in the flattened input, as i64: the first of
/// equals, and -1 for a window that is all padding. `column_major` reverses the spatial axes.
struct PoolIndices {
  Op pool = Pool{};
  bool column_major = false;
  WHIMBREL_OPERATOR(PoolIndices, pool, column_major)

  static constexpr Traits traits{.any_rank = true};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// For each picture and class, takes boxes from the best down, and skips those that overlap one
/// already taken. Inputs: boxes, [batch, count, 4], as two opposite corners or, if `centred`, as
/// centre and size; scores, [batch, classes, count]; the most boxes to take; the intersection over
/// union that is still allowed; optionally, a score that must be beaten. The output is i64
/// [taken, 3]: picture, class and box.
struct NonMaxSuppression {
  bool centred = false;
  /// Each box that is taken multiplies the allowed overlap by this, while that is above 0.5.
  double eta = 1;
  WHIMBREL_OPERATOR(NonMaxSuppression, centred, eta)

  static constexpr Traits traits{.min_inputs = 4, .max_inputs = 5, .any_rank = true};
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
