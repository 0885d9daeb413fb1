#pragma once

#include <algorithm>
#include <cmath>

namespace whimbrel {

/// What DynamicQuantize chooses for data from `low` to `high`, with 0 between them.
struct DynamicRange {
  DynamicRange(float low, float high, bool symmetric)
      : scale(symmetric ? std::max(-low, high) / 127 : (high - low) / 255) {
    if (scale == 0) scale = 1;
    zero_point = symmetric ? 128 : std::fmin(std::fmax(std::nearbyint(-low / scale), 0.0F), 255.0F);
  }

  float scale;
  float zero_point = 0;
};

}  // namespace whimbrel
