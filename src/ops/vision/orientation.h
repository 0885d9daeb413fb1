#pragma once

#include <cstdint>
#include <span>

#include "ops/vision/picture.h"

namespace whimbrel::vision {

/// What makes a stored picture upright: first its axes are swapped, then they are reversed.
struct Orientation {
  bool swaps_axes = false;
  bool reverses_rows = false;     // top for bottom
  bool reverses_columns = false;  // left for right

  /// From EXIF data, with or without "Exif\0\0" before it. Upright if it does not say.
  static Orientation from_exif(std::span<const uint8_t> block);

  bool is_upright() const { return !swaps_axes && !reverses_rows && !reverses_columns; }
  Size upright(Size stored) const;
  /// Where a box of a picture that is stored at this size lies when it is upright, and back.
  Box to_upright(Box box, Size stored) const;
  Box to_stored(Box box, Size stored) const;

  void apply(const Source& stored, const Target& upright) const;
};

}  // namespace whimbrel::vision
