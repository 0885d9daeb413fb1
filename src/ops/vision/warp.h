#pragma once

// A warp in integers, so that every back end gives the same bits.

#include <algorithm>
#include <array>
#include <cstdint>

#include "ops/vision/projection.h"

namespace whimbrel::vision {

struct Warp {
  /// Positions count 2^-fraction_bits of a pixel, from the centre of the first.
  static constexpr int fraction_bits = 11;
  static constexpr int64_t one = 1 << fraction_bits;

  struct Position {
    int64_t x, y;
  };

  /// For a Rotate or a WarpPerspective.
  template <class Operator>
  Warp(const Operator& op, Size input)
      : is_nearest(op.interpolation == Interpolation::nearest),
        blends_border(op.convention == Convention::opencv),
        fill(levels_of(op.fill)) {
    set_matrix(Projection(op, input));
  }

  /// Where a pixel of the output lies in the input.
  Position position(int64_t row, int64_t column) const {
    if (shift >= 0) return affine_position(row, column);
    const int64_t divisor = product(2, row, column);
    if (divisor == 0) return {-2 * one, -2 * one};
    return {product(0, row, column) * one / divisor, product(1, row, column) * one / divisor};
  }
  Position affine_position(int64_t row, int64_t column) const {
    return {product(0, row, column) >> shift, product(1, row, column) >> shift};
  }
  /// Whether the horizon lies neither at nor between two pixels of a row.
  bool is_unbroken(int64_t row, int64_t first, int64_t last) const {
    const auto [low, high] = std::minmax({product(2, row, first), product(2, row, last)});
    return low > 0 || high < 0;
  }

  void sample(const Source& input, Position at, uint8_t* pixel) const;

  /// Its products with (column, row, 1) stay below 2^51.
  std::array<int64_t, 9> matrix{};
  /// For an affine warp, what takes the place of the division; otherwise negative.
  int shift = -1;
  bool is_nearest;
  bool blends_border;
  Levels fill;

 private:
  int64_t product(size_t i, int64_t row, int64_t column) const {
    return matrix[3 * i] * column + matrix[3 * i + 1] * row + matrix[3 * i + 2];
  }
  void set_matrix(const Projection& projection);
};

}  // namespace whimbrel::vision
