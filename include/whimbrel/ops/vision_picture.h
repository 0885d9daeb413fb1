#pragma once

// What all transforms of pictures have in common.

#include <array>
#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {
namespace vision {

/// The most along one side. The limit "pixels" of limits.h bounds a whole picture.
inline constexpr int64_t max_pixels = int64_t{1} << 28;

/// `area` averages the pixels that an output covers: Pillow's BOX, and OpenCV's INTER_AREA.
enum class Interpolation : uint8_t { bilinear, bicubic, nearest, area };

/// Whose results a transform gives, to within one grey level. Pillow and torchvision widen their
/// filters when they shrink a picture. OpenCV does not, and has another cubic and another nearest.
/// Hugging Face's transformers has Pillow's pixels, but rounds in its own way under a `max_size`.
enum class Convention : uint8_t { pillow, opencv, transformers };

/// u8[height,width,channels], of any size.
Type any_picture();
/// u8[bytes], of any length.
Type any_file();

/// For an input of this size, the row-major 3x3 matrix that takes (x, y, 1) in the transform's
/// output to its input. The edges of pixels lie at whole numbers. The identity for an operator
/// that moves no pixel; an error for one that makes several pictures out of one.
std::array<double, 9> to_source(const Op& transform, int64_t height, int64_t width);

}  // namespace vision
}  // namespace WHIMBREL_PUBLIC whimbrel
