#pragma once

// The constants of kernels/geometry.cl, for any operator with a sliding window.

#include <array>
#include <optional>

#include "backends/opencl/kernel.h"
#include "ops/nn/window.h"

namespace whimbrel::opencl {

inline constexpr size_t max_spatial_axes = 3;

struct Geometry {
  /// Images of one pixel, as the rows of a matrix are.
  explicit Geometry(int64_t row_length) : image_pitch(row_length) {}
  /// Of a Pool, or of any kind of convolution.
  explicit Geometry(const Operation& operation);

  int64_t taps() const;
  /// Whether each output reads just the pixel of its own number.
  bool is_pointwise() const;
  void define(Kernel& kernel) const;

  std::array<WindowAxis, max_spatial_axes> axes{};
  std::array<int64_t, max_spatial_axes> pitches{};
  int64_t image_pitch = 0;
  int64_t channel_pitch = 1;
  Layout layout = Layout::channels_last;
  bool is_transposed = false;
};

/// The attributes of a Conv or an IntegerConv; the groups and layout of a ConvTranspose.
std::optional<Conv> as_conv(const Op& op);

/// A convolution's result with its bias, and with its channels on the last axis.
Result convolved(const Operation& operation, Layout layout);

}  // namespace whimbrel::opencl
