#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "whimbrel/ops/regions.h"

namespace whimbrel {

/// The elements that a point reads along one axis. Those that are zeros are left out.
struct GridTaps {
  std::array<int64_t, 4> offsets{};
  std::array<double, 4> weights{};
  size_t count = 0;
};

GridTaps taps_around(const GridSample& op, double position, int64_t length, int64_t stride);

inline GridTaps taps_of(const GridSample& op, double coordinate, int64_t length, int64_t stride) {
  const auto extent = static_cast<double>(length);
  double position = coordinate;
  if (op.grid == Grid::outer_edges) position = ((coordinate + 1) * extent - 1) / 2;
  if (op.grid == Grid::outer_centres) position = (coordinate + 1) * (extent - 1) / 2;
  const bool is_usual = op.sampling == Sampling::linear && position >= 0 && position < extent - 1;
  if (!is_usual) return taps_around(op, position, length, stride);
  const auto below = static_cast<int64_t>(position);
  const double past = position - static_cast<double>(below);
  return {{below * stride, (below + 1) * stride}, {1 - past, past}, 2};
}

}  // namespace whimbrel
