#pragma once

// How the window of a convolution or a pool slides over the spatial axes.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "whimbrel/ops/nn.h"

namespace whimbrel {

inline size_t channel_axis(Layout layout, size_t rank) {
  return layout == Layout::channels_first ? 1 : rank - 1;
}

inline size_t first_spatial_axis(Layout layout) { return layout == Layout::channels_first ? 2 : 1; }

/// A list of attributes must be empty or have `size` entries, each from `least` to INT32_MAX.
void validate_window_list(std::string_view name, std::span<const int64_t> list, size_t size,
                          int64_t least);

/// What Conv and ConvTranspose both ask of their inputs.
void validate_convolution(const Inputs& in, int64_t groups);

/// A window along one axis of a known extent. Output i reads the inputs
/// `i * stride - pad_begin + tap * dilation`, for each tap of the kernel.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
};

/// The attributes that Conv and Pool share. It refers to the operator, and never allocates.
class Window {
 public:
  Window(const Conv& conv, size_t spatial_rank);
  explicit Window(const Pool& pool);

  /// The number of outputs along a spatial axis. An error if the kernel provably does not fit.
  Dim output_extent(size_t axis, const Dim& input, const Dim& kernel) const;

  WindowAxis resolve(size_t axis, int64_t input, int64_t kernel) const;

 private:
  void validate() const;
  int64_t stride(size_t axis) const { return strides_.empty() ? 1 : strides_[axis]; }
  int64_t dilation(size_t axis) const { return dilations_.empty() ? 1 : dilations_[axis]; }
  int64_t pad(size_t position) const { return pads_.empty() ? 0 : pads_[position]; }

  size_t rank_;
  std::span<const int64_t> strides_;
  std::span<const int64_t> dilations_;
  std::span<const int64_t> pads_;
  Padding padding_;
  bool ceil_mode_ = false;
};

}  // namespace whimbrel
