#pragma once

// Operators that resample pictures and feature maps, or make them larger.

#include <cstdint>
#include <vector>

#include "whimbrel/ops/nn.h"

namespace WHIMBREL_PUBLIC whimbrel {

enum class Sampling : uint8_t { nearest, linear, cubic };

/// Where output i of n lies among the m inputs of an axis.
enum class Coordinates : uint8_t {
  half_pixel,            ///< (i + 0.5) / scale - 0.5
  half_pixel_symmetric,  ///< The same, centred even if scale * m is not whole.
  half_pixel_or_first,   ///< As `half_pixel`, but 0 if n is 1.
  half_pixel_unshifted,  ///< (i + 0.5) / scale
  align_corners,         ///< i * (m - 1) / (n - 1)
  asymmetric,            ///< i / scale
  region,                ///< As `align_corners`, between the bounds of a region.
};

/// Which input is the nearest to a position.
enum class Nearest : uint8_t { ties_down, ties_up, below, above, above_if_shrinking };

/// How sizes are met: exactly, or by one scale for all the axes that stays within or covers them.
enum class Aspect : uint8_t { stretch, within, cover };

/// Resamples any axes of a tensor. Inputs: data; for each entry of `axes` a scale, if that input is
/// of a floating-point type, or else a size; for `Coordinates::region`, the start of each such axis
/// and then the end of each, as fractions of it. No axes means all of them.
///
/// Taps beyond the edge repeat it, unless `exclude_outside` drops them. `antialias` widens the
/// filter when shrinking. Positions of a region that lie outside the data give `outside`.
struct Interpolate {
  std::vector<int64_t> axes{};
  Sampling sampling = Sampling::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  Nearest nearest = Nearest::ties_down;
  Aspect aspect = Aspect::stretch;
  bool antialias = false;
  bool exclude_outside = false;
  double cubic_coefficient = -0.75;
  double outside = 0;
  WHIMBREL_OPERATOR(Interpolate, axes, sampling, coordinates, nearest, aspect, antialias,
                    exclude_outside, cubic_coefficient, outside)

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 3, .shape_inputs = {1}};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// The adjoint of Conv: each input adds a copy of the kernel to the output. Inputs: data; weights
/// as [inputs, outputs / groups, kernel...] in either layout; an optional bias.
///
/// `output_padding` lengthens the end of each spatial axis, and `pads` then crops it. They are
/// chosen so as to give `output_shape` if there is one, or else extent * stride with automatic
/// `padding`. An odd element is then cropped from the start, unless that is `same_upper`.
struct ConvTranspose {
  std::vector<int64_t> strides{};
  std::vector<int64_t> dilations{};
  std::vector<int64_t> pads{};
  Padding padding = Padding::as_given;
  std::vector<int64_t> output_padding{};
  std::vector<int64_t> output_shape{};
  int64_t groups = 1;
  Layout layout = Layout::channels_first;
  WHIMBREL_OPERATOR(ConvTranspose, strides, dilations, pads, padding, output_padding, output_shape,
                    groups, layout)

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 3};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
