#pragma once

// Pictures from files and cameras' frames, and back to files.

#include <cstdint>
#include <vector>

#include "whimbrel/ops/vision_geometry.h"

namespace WHIMBREL_PUBLIC whimbrel {
namespace vision {

/// From the bytes of a JPEG, PNG, WebP or BMP file to an RGB picture. Transparency and colour
/// profiles are ignored, and 16-bit samples keep their upper byte.
struct Decode {
  /// Lets a JPEG that goes straight to a resize be decoded at a half, a quarter or an eighth of its
  /// size, but no smaller than the resize makes it. That is faster, and changes the pixels a
  /// little.
  bool scaled = false;
  /// Turns the picture as its EXIF data says.
  bool upright = true;
  WHIMBREL_OPERATOR(Decode, scaled, upright)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_file()}; }
  static Type infer(const Inputs& in);
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// What a Decode becomes when only one Reframe reads it. It gives as much of the picture as
/// `reader` needs, and the placement that is then the second input of `reader`.
struct DecodePart {
  Op reader = Reframe{};
  bool scaled = false;
  bool upright = true;
  WHIMBREL_OPERATOR(DecodePart, reader, scaled, upright)

  static constexpr Traits traits{};
  static size_t output_count() { return 2; }
  std::vector<Type> infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// The height and width that Decode would give, as i64[2], from the file's header alone.
struct PictureSize {
  bool upright = true;
  WHIMBREL_OPERATOR(PictureSize, upright)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_file()}; }
  static Type infer(const Inputs& in);
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// From a grey or RGB picture to the bytes of a JPEG file.
struct EncodeJpeg {
  int64_t quality = 75;  ///< From 1 to 100.
  WHIMBREL_OPERATOR(EncodeJpeg, quality)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

/// From a picture to the bytes of a PNG file. A second or fourth channel is the opacity.
struct EncodePng {
  int64_t compression = 6;  ///< From 0, the fastest, to 9, the smallest.
  WHIMBREL_OPERATOR(EncodePng, compression)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

enum class YuvFormat : uint8_t {
  nv12,  ///< A plane of Y, then one of U and V in turn, for each 2x2 pixels.
  nv21,  ///< The same with V first.
  i420,  ///< A plane of Y, then one of U and one of V, for each 2x2 pixels.
  yuyv,  ///< Y, U, Y, V for each two pixels of a row.
};
enum class YuvMatrix : uint8_t { bt601, bt709 };
/// Y runs from 16 to 235, as in video, or from 0 to 255, as in JPEG.
enum class YuvRange : uint8_t { limited, full };

/// From a camera's or a video decoder's frame to an RGB picture. The frame is its bytes in any
/// shape. Without a `size` it must be shaped as OpenCV has it: u8[height*3/2,width], or
/// u8[height,width,2] for `yuyv`.
struct FromYuv {
  YuvFormat format = YuvFormat::nv12;
  std::vector<int64_t> size{};  ///< The height and width.
  /// The bytes from one row of Y to the next. By default the length of the frame's rows if it has
  /// several axes, or else no more than a row takes.
  int64_t stride = 0;
  /// The same for U and V. By default `stride`, or half of it for `i420`.
  int64_t chroma_stride = 0;
  /// The rows that the plane of Y has room for, such as 1088 for a height of 1080.
  int64_t plane_height = 0;
  YuvMatrix matrix = YuvMatrix::bt601;
  YuvRange range = YuvRange::limited;
  WHIMBREL_OPERATOR(FromYuv, format, size, stride, chroma_stride, plane_height, matrix, range)

  static constexpr Traits traits{.any_rank = true};
  std::vector<Type> takes() const;
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

}  // namespace vision
}  // namespace WHIMBREL_PUBLIC whimbrel
