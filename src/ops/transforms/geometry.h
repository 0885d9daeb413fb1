#pragma once

// How the picture that a model sees lies in the original.

#include <array>

#include "whimbrel/graph.h"

namespace whimbrel {

/// x0, y0, x1, y1
using Corners = std::array<double, 4>;

struct Geometry {
  using Size = std::array<double, 2>;  // height and width
  using Matrix = std::array<double, 9>;

  /// From what `to_tensor` gives, or from the height and width of a picture that was not moved.
  static Geometry of(const Tensor& tensor);
  static Type type();
  Tensor to_tensor() const;

  /// From fractions of the model's picture to the original's pixels, clipped. Where the picture was
  /// turned, the box around the turned corners.
  Corners in_original(const Corners& fractions) const;

  Size original;
  Size size = original;
  Matrix to_original{1, 0, 0, 0, 1, 0, 0, 0, 1};
};

/// Adds nodes that compute the Geometry of the picture `prepared`. No value if it is no picture.
/// They read only the original's size, so that decoding and resizing can still fuse.
#ifdef WHIMBREL_VISION
Value trace_geometry(Builder& builder, Value prepared);
#else
inline Value trace_geometry(Builder& /*builder*/, Value /*prepared*/) { return {}; }
#endif

}  // namespace whimbrel
