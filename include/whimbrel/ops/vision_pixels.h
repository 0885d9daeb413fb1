#pragma once

// Transforms that change a picture's colours, its type or the order of its axes. All but
// GaussianBlur also take a batch, with more axes in front.

#include <cstdint>
#include <vector>

#include "whimbrel/ops/vision_picture.h"

namespace WHIMBREL_PUBLIC whimbrel {
namespace vision {

enum class Color : uint8_t { rgb, bgr, rgba, bgra, gray };

/// Reorders, adds or drops channels. Grey is the luma of ITU-R BT.601, and a new alpha is opaque.
struct ConvertColor {
  Color target = Color::bgr;
  Color source = Color::rgb;
  WHIMBREL_OPERATOR(ConvertColor, target, source)

  static constexpr Traits traits{};
  std::vector<Type> takes() const;
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Blurs a picture, which is mirrored at its edges.
struct GaussianBlur {
  /// The kernel's odd height and width, or one number for both.
  std::vector<int64_t> size{3};
  /// Down and across, or one for both. By default 0.15 * size + 0.35.
  std::vector<double> sigma{};
  /// Without a `sigma`, OpenCV has kernels of its own up to a size of 9.
  Convention convention = Convention::pillow;
  WHIMBREL_OPERATOR(GaussianBlur, size, sigma, convention)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// x * scale + shift as f32, from any type of number.
struct Rescale {
  double scale = 1.0 / 255;
  double shift = 0;
  WHIMBREL_OPERATOR(Rescale, scale, shift)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// From [height,width,channels] to [channels,height,width], of any type.
struct HwcToChw {
  WHIMBREL_OPERATOR(HwcToChw)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  static Type infer(const Inputs& in);
  static Value decompose(Builder& builder, std::span<const Value> in);
};

/// From a picture to f32[channels,height,width], from 0 to 1.
struct ToTensor {
  WHIMBREL_OPERATOR(ToTensor)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  static Type infer(const Inputs& in);
  static Value decompose(Builder& builder, std::span<const Value> in);
};

/// (x - mean) / stddev on f32[channels,height,width]. Each list has one number for each channel,
/// or one for all.
struct Normalize {
  std::vector<double> mean{0};
  std::vector<double> stddev{1};
  /// Takes [height,width,channels] instead, as f32 or u8, and gives f32 in that order.
  bool channels_last = false;
  WHIMBREL_OPERATOR(Normalize, mean, stddev, channels_last)

  static constexpr Traits traits{};
  std::vector<Type> takes() const;
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace vision
}  // namespace WHIMBREL_PUBLIC whimbrel
