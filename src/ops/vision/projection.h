#pragma once

// The geometry of the warps, in real numbers.

#include <array>
#include <optional>

#include "ops/vision/picture.h"
#include "whimbrel/ops/vision_warps.h"

namespace whimbrel::vision {

/// Row-major, for columns (x, y, 1).
using Matrix = std::array<double, 9>;

Matrix operator*(const Matrix& a, const Matrix& b);
constexpr Matrix translation(double x, double y) { return {1, 0, x, 0, 1, y, 0, 0, 1}; }

/// The WarpPerspective that does the work of itself, a WarpAffine or a Perspective.
std::optional<WarpPerspective> as_warp_perspective(const Op& op);

/// Where the output of a warp comes from. The edges of pixels lie at whole numbers.
struct Projection {
  Projection(const WarpPerspective& op, Size input);
  Projection(const Rotate& op, Size input);

  Size output;
  Matrix to_input{};
};

}  // namespace whimbrel::vision
