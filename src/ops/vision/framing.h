#pragma once

// The geometry of a Reframe, for a picture of a known size.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "ops/vision/picture.h"
#include "whimbrel/ops/vision_geometry.h"

namespace whimbrel::vision {

/// Of a Reframe's second input.
inline constexpr int64_t placement_length = 5;

/// The Reframe that does the work of an operator, if one does.
std::optional<Reframe> as_reframe(const Op& op);

/// An error unless the attributes make sense for a picture with so many channels.
void check_reframe(const Reframe& op, const Dim& channels);

/// One axis of a Framing.
struct Course {
  // The region of the picture.
  int64_t begin = 0;
  int64_t length = 0;
  int64_t scaled = length;
  // The window on the scaled region, which may start before it and end after it.
  int64_t offset = 0;
  int64_t extent = scaled;
  // The pixels at hand: where they start in the picture, their number, and their size in it.
  int64_t origin = 0;
  int64_t held = 0;
  int64_t reduction = 1;

  double scale() const { return static_cast<double>(length) / static_cast<double>(scaled); }
  /// The positions of the scaled region that the window shows are [first_shown, end_shown).
  int64_t first_shown() const { return std::clamp<int64_t>(offset, 0, scaled); }
  int64_t end_shown() const { return std::clamp<int64_t>(offset + extent, 0, scaled); }
};

struct Framing {
  /// An error if a crop does not fit, or a size is past the limit.
  Framing(const Reframe& op, Size picture);
  /// For an input of this shape. `placement` may be no tensor.
  Framing(const Reframe& op, const Extents& input, const Tensor& placement);
  /// All of a box of the picture, scaled.
  Framing(Size picture, const Box& box, Size scaled, Interpolation interpolation,
          Convention convention);

  /// The largest of 1, 2, 4 and 8 by which the region can be reduced and still not be enlarged.
  int64_t greatest_reduction() const;
  /// A box of the picture that holds all pixels which are read, if it is reduced by so much.
  Box needed(int64_t reduction) const;

  Course rows;
  Course columns;
  Interpolation interpolation;
  Convention convention;
  Levels fill{};
};

/// The pixels that CropAndResize takes for a box x0, y0, x1, y1.
Box box_of(const float* corners, Size picture);
/// An error unless the corners of all boxes are finite.
void check_boxes(const Tensor& boxes);

}  // namespace whimbrel::vision
