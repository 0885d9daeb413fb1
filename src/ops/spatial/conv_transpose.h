#pragma once

#include <cstddef>
#include <cstdint>

#include "whimbrel/ops/spatial.h"

namespace whimbrel {

/// A transposed convolution along one spatial axis. Input i adds to the outputs
/// `i * stride + tap * dilation - crop_begin`, for each tap of the kernel.
struct SpreadAxis {
  SpreadAxis() = default;
  SpreadAxis(const ConvTranspose& op, size_t axis, const Dim& input, const Dim& kernel);

  int64_t stride = 1;
  int64_t dilation = 1;
  Dim crop_begin;
  Dim crop_end;  ///< Negative if the output goes on past the last tap.
  Dim output;
};

}  // namespace whimbrel
