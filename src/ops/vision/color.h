#pragma once

#include <array>
#include <cstdint>

#include "ops/vision/picture.h"
#include "whimbrel/ops/vision_pixels.h"

namespace whimbrel::vision {

/// Where each channel of a ConvertColor's output comes from.
struct ChannelMap {
  static constexpr int64_t opaque = -1;
  static constexpr int luma_bits = 16;

  explicit ChannelMap(const ConvertColor& op);

  int64_t inputs;
  int64_t outputs;
  /// A channel of the input, or `opaque`.
  std::array<int64_t, max_channels> sources{};
  /// Instead, the one output is the rounded sum of the first three inputs times these.
  bool is_luma;
  std::array<int32_t, 3> luma_weights{19595, 38470, 7471};
};

}  // namespace whimbrel::vision
