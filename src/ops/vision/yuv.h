#pragma once

// Where the samples of a YUV frame lie, and how they become RGB.

#include <array>
#include <cstdint>

#include "ops/vision/picture.h"
#include "whimbrel/ops/vision_codecs.h"

namespace whimbrel::vision {

/// Red, green and blue, each as a sum of multiples of Y, U and V, once those are centred.
std::array<std::array<double, 3>, 3> yuv_to_rgb(const FromYuv& op);

struct YuvFrame {
  /// Sample (row, column) is the byte at `start + row * stride + column * step`.
  struct Plane {
    int64_t start, stride, step;
    int64_t at(int64_t row, int64_t column) const { return start + row * stride + column * step; }
  };

  /// Coefficients are in units of 2^-13. Each product is rounded to 2^-5, and their sum to a level.
  static constexpr int coefficient_bits = 13;
  static constexpr int sum_bits = 5;

  /// An error if a frame of this shape does not hold what the operator describes.
  YuvFrame(const FromYuv& op, const Extents& shape);

  void convert(const uint8_t* frame, int64_t row, int64_t column, uint8_t* rgb) const;

  Size size;
  Plane y{}, u{}, v{};
  /// U and V have a sample for two columns, and for 2^chroma_shift rows.
  int chroma_shift = 1;
  /// Is taken from Y, down to 0. From U and V, 128 is.
  int16_t black = 0;
  int16_t y_gain = 0, v_to_red = 0, u_to_green = 0, v_to_green = 0, u_to_blue = 0;
};

}  // namespace whimbrel::vision
