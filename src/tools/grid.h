#pragma once

// How a layer's data becomes bytes. Each channel has a step of its own, which the layer before
// divides by and the weights multiply by: that is cross-layer equalisation, and costs nothing.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tools/statistics.h"
#include "tools/weights.h"

namespace whimbrel::tools {

struct Grid {
  std::vector<float> steps{};
  int64_t zero_point = 0;
  /// If there are any, it is (data - offsets) / steps that is rounded, or that gets a range.
  std::vector<float> offsets{};
  /// How many times wider the ranges can be before one holds numbers that never come.
  double most_widening = 1;

  /// Whether it is exact or by row. Most of a layer's error is then that of its weights.
  bool is_tight() const { return !offsets.empty(); }
  /// Whether the zero point is the byte nearest to 0 in each channel, and so can pad.
  bool can_pad() const;
};

/// The fixed ranges that put the least error into the results of these layers. None passes
/// `ceiling`, if the data cannot.
Grid choose_fixed_grid(const Statistics& data, std::span<const Weights> readers, double ceiling);

/// The grid that loses nothing, for data that was made from bytes, as a picture is.
std::optional<Grid> exact_grid(const Statistics& data);

/// The least error for data of which each row gets its own range.
Grid choose_dynamic_grid(const Statistics& data, std::span<const Weights> readers);

}  // namespace whimbrel::tools
