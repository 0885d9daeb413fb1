#pragma once

// Transforms from an encoded picture to a network's input, after those of torchvision. A picture
// is u8[height,width,channels], with one to four channels.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {
namespace vision {

/// No picture is decoded or resized to more pixels than this.
inline constexpr int64_t max_pixels = int64_t{1} << 28;

/// From the bytes of a JPEG or PNG file to an RGB picture, turned upright as its EXIF data says.
/// Transparency and colour profiles are ignored, and 16-bit samples keep their upper byte.
struct Decode {
  WHIMBREL_OPERATOR(Decode)

  static constexpr Traits traits{};
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

enum class Interpolation : uint8_t { bilinear, bicubic };

/// Scales a picture with antialiasing, to within one grey level of Pillow.
struct Resize {
  /// Keeps the proportions; the longer side is rounded down.
  explicit Resize(int64_t shorter_side = 1, Interpolation interpolation = Interpolation::bilinear)
      : size{shorter_side}, interpolation(interpolation) {}
  Resize(int64_t height, int64_t width, Interpolation interpolation = Interpolation::bilinear)
      : size{height, width}, interpolation(interpolation) {}

  std::vector<int64_t> size;
  Interpolation interpolation;
  WHIMBREL_OPERATOR(Resize, size, interpolation)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// The middle of a picture. One that is too small is padded with black.
struct CenterCrop {
  explicit CenterCrop(int64_t side = 1) : CenterCrop(side, side) {}
  CenterCrop(int64_t height, int64_t width) : height(height), width(width) {}

  int64_t height;
  int64_t width;
  WHIMBREL_OPERATOR(CenterCrop, height, width)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// From a picture to f32[channels,height,width], from 0 to 1.
struct ToTensor {
  WHIMBREL_OPERATOR(ToTensor)

  static constexpr Traits traits{};
  static Type infer(const Inputs& in);
  static Value decompose(Builder& builder, std::span<const Value> in);
};

/// (x - mean) / stddev on f32[...,channels,height,width]. Each list has one number for each
/// channel, or one for all.
struct Normalize {
  std::vector<double> mean{0};
  std::vector<double> stddev{1};
  WHIMBREL_OPERATOR(Normalize, mean, stddev)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace vision
}  // namespace WHIMBREL_PUBLIC whimbrel
