#pragma once

// What the transforms and the decoders share.

#include <cstdint>
#include <span>

#include "whimbrel/type.h"

namespace whimbrel::vision {

inline constexpr int64_t max_channels = 4;

/// An error unless the type may be that of a picture with some pixels in it.
void check_picture(const Type& type);

/// An error unless the size is positive and within `max_pixels`.
void check_size(int64_t height, int64_t width);

/// An RGB picture as its file stores it.
struct StoredPicture {
  Tensor pixels;
  int orientation = 1;  // as EXIF numbers them
};

StoredPicture decode_jpeg(std::span<const uint8_t> file);
StoredPicture decode_png(std::span<const uint8_t> file);

/// The orientation in a block that starts with "Exif\0\0"; 1, for upright, if it has none.
int exif_orientation(std::span<const uint8_t> block);

}  // namespace whimbrel::vision
