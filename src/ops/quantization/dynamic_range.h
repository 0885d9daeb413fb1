#pragma once

#include <algorithm>
#include <cmath>

namespace whimbrel {

/// What DynamicQuantize chooses for data from `low` to `high`, with 0 between them.
struct DynamicRange {
  DynamicRange(float low, float high, bool symmetric)
      : scale(symmetric ? std::max(-low, high) / 127 : (high - low) / 255) {
    if (scale == 0) scale = 1;
    if (symmetric) {
      zero_point = 128;
    } else if (low < 0 && -low / scale > 0) {
      zero_point = std::min(std::nearbyint(-low / scale), 255.0F);
    }
  }

  float scale;
  float zero_point = 0;
};

}  // namespace whimbrel
