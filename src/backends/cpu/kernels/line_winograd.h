#pragma once

// Winograd's method along one axis, as plain data for the reasons that kernels.h gives. A line is
// all that lies after that axis. A tile of `points` input lines gives `points + 1 - taps` of
// output.

#include "backends/cpu/kernels/kernels.h"

namespace whimbrel::cpu {

struct LineWinograd {
  /// Polynomials are evaluated at 0, at each node and its negative, and at infinity.
  static constexpr float nodes[] = {1, 2, 0.5F};
  static constexpr int points = 8;
  static constexpr int most_height = 6;

  /// Some tiles, of which `length` floats of each line are wanted.
  struct Input {
    const float* first;
    int64_t line_stride;
    int64_t length;
    int64_t tiles, tile_stride;
  };

  /// The rows of the products count over pictures, their tiles, and the pixels of a line.
  struct Output {
    int64_t height;  // of a tile
    int64_t line_pixels;
    int64_t tiles, pixels;  // of a picture
    int64_t channels;
    float* data = nullptr;
    const Epilogue* epilogue = nullptr;  // its program is left to the caller
  };
};

}  // namespace whimbrel::cpu
