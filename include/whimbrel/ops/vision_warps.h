#pragma once

// Transforms that turn and distort pictures, with `nearest` or `bilinear` interpolation. What lies
// outside the input takes `fill`, which has one level for each channel or one for all.
//
// A matrix takes (x, y, 1) in the input to the output, whose `size` is by default the input's.
// For Pillow the edges of pixels lie at whole numbers, and the picture's border is sharp. For
// OpenCV their centres do, and the border blends into the fill.

#include <cstdint>
#include <vector>

#include "whimbrel/ops/vision_picture.h"

namespace WHIMBREL_PUBLIC whimbrel {
namespace vision {

/// Turns a picture anticlockwise about its centre.
struct Rotate {
  double degrees = 0;
  Interpolation interpolation = Interpolation::nearest;
  /// Makes the output large enough to hold all of the picture.
  bool expand = false;
  Convention convention = Convention::pillow;
  std::vector<int64_t> fill{0};
  WHIMBREL_OPERATOR(Rotate, degrees, interpolation, expand, convention, fill)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

struct WarpAffine {
  std::vector<double> matrix{1, 0, 0, 0, 1, 0};  ///< Two rows of three.
  std::vector<int64_t> size{};
  Interpolation interpolation = Interpolation::bilinear;
  Convention convention = Convention::pillow;
  std::vector<int64_t> fill{0};
  WHIMBREL_OPERATOR(WarpAffine, matrix, size, interpolation, convention, fill)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

struct WarpPerspective {
  std::vector<double> matrix{1, 0, 0, 0, 1, 0, 0, 0, 1};  ///< Three rows of three.
  std::vector<int64_t> size{};
  Interpolation interpolation = Interpolation::bilinear;
  Convention convention = Convention::pillow;
  std::vector<int64_t> fill{0};
  WHIMBREL_OPERATOR(WarpPerspective, matrix, size, interpolation, convention, fill)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// The WarpPerspective that takes four points of the input to four of the output, each as x, y.
struct Perspective {
  std::vector<double> start{0, 0, 1, 0, 1, 1, 0, 1};
  std::vector<double> end{0, 0, 1, 0, 1, 1, 0, 1};
  std::vector<int64_t> size{};
  Interpolation interpolation = Interpolation::bilinear;
  Convention convention = Convention::pillow;
  std::vector<int64_t> fill{0};
  WHIMBREL_OPERATOR(Perspective, start, end, size, interpolation, convention, fill)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace vision
}  // namespace WHIMBREL_PUBLIC whimbrel
