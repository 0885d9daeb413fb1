#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "whimbrel/dtype.h"
#include "whimbrel/extents.h"

namespace whimbrel {

/// What comes before the elements in an .npy file.
struct NpyHeader {
  DType dtype = DType::f32;
  Extents shape;
  size_t unit_size = 0;  ///< The bytes of a number, or of a character of a string.
  size_t units = 1;      ///< How many of those make an element.
  bool big_endian = false;
  bool fortran_order = false;

  /// Takes the header off the start of `file`.
  static NpyHeader take(std::string_view& file);
  std::string encode() const;
};

}  // namespace whimbrel
