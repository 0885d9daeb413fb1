#pragma once

// Transforms that scale, cut and pad pictures along their axes. A `size` is a height and a width,
// or one number for both. A `fill` has one level for each channel, or one for all.

#include <cstdint>
#include <vector>

#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/vision_picture.h"

namespace WHIMBREL_PUBLIC whimbrel {
namespace vision {

/// Scales a picture.
struct Resize {
  /// Keeps the proportions; the longer side is rounded down.
  explicit Resize(int64_t shorter_side = 0, Interpolation interpolation = Interpolation::bilinear,
                  Convention convention = Convention::pillow)
      : size{shorter_side}, interpolation(interpolation), convention(convention) {}
  Resize(int64_t height, int64_t width, Interpolation interpolation = Interpolation::bilinear,
         Convention convention = Convention::pillow)
      : size{height, width}, interpolation(interpolation), convention(convention) {}

  std::vector<int64_t> size;  ///< Here, one number is the shorter side.
  Interpolation interpolation;
  Convention convention;
  /// Unless 0, a picture whose longer side would pass this is scaled less. For one `size` only.
  int64_t max_size = 0;
  WHIMBREL_OPERATOR(Resize, size, interpolation, convention, max_size)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

enum class Anchor : uint8_t { center, top_left };

/// Scales a picture to fit within a size, keeping its proportions, and fills the rest.
struct Letterbox {
  std::vector<int64_t> size{0};
  Interpolation interpolation = Interpolation::bilinear;
  Convention convention = Convention::pillow;
  Anchor anchor = Anchor::center;
  std::vector<int64_t> fill{114};
  WHIMBREL_OPERATOR(Letterbox, size, interpolation, convention, anchor, fill)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// A part of a picture, which must lie inside it.
struct Crop {
  int64_t top = 0;
  int64_t left = 0;
  int64_t height = 0;
  int64_t width = 0;
  WHIMBREL_OPERATOR(Crop, top, left, height, width)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// The middle of a picture. One that is too small is padded with black.
struct CenterCrop {
  explicit CenterCrop(int64_t side = 0) : size{side} {}
  CenterCrop(int64_t height, int64_t width) : size{height, width} {}

  std::vector<int64_t> size;
  /// Half of an odd excess rounds down, as in Hugging Face's transformers, rather than to even.
  bool round_down = false;
  WHIMBREL_OPERATOR(CenterCrop, size, round_down)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Adds a border.
struct Pad {
  /// Left, top, right and bottom; or for left and right, and for top and bottom; or one for all.
  std::vector<int64_t> padding{0};
  PadMode mode = PadMode::constant;
  std::vector<int64_t> fill{0};
  WHIMBREL_OPERATOR(Pad, padding, mode, fill)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Crops, scales, and crops or pads again, and computes only the pixels that are kept. The
/// transforms above become this, alone or several together. An empty list leaves its step out.
///
/// With a second input, the first is only a part of the picture, perhaps reduced. The second is its
/// placement, i64[5]: the whole picture's height and width, the top and left of the part in it,
/// and how many of its pixels one of the part's stands for, along each axis.
struct Reframe {
  /// What is scaled: top, left, height and width.
  std::vector<int64_t> region{};
  /// As for Resize; or if `within`, as for Letterbox.
  std::vector<int64_t> size{};
  bool within = false;
  int64_t max_size = 0;
  Interpolation interpolation = Interpolation::bilinear;
  Convention convention = Convention::pillow;
  /// What is kept of the result: top, left, height and width; or the height and width of its
  /// middle.
  std::vector<int64_t> window{};
  bool round_down = false;
  /// In the place of a window, what is added: left, top, right and bottom.
  std::vector<int64_t> margins{};
  /// For all that lies outside the scaled picture. Without it, nothing may.
  std::vector<int64_t> fill{};
  WHIMBREL_OPERATOR(Reframe, region, size, within, max_size, interpolation, convention, window,
                    round_down, margins, fill)

  static constexpr Traits traits{.max_inputs = 2, .shape_inputs = {1}};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// Cuts boxes out of a picture and scales each, giving u8[boxes,height,width,channels]. The boxes
/// are f32[boxes,4] as x0, y0, x1, y1 in pixels; further columns, such as a detection's score and
/// label, are ignored. Each is rounded to whole pixels and clipped, and keeps one pixel at least.
struct CropAndResize {
  std::vector<int64_t> size{0};
  Interpolation interpolation = Interpolation::bilinear;
  Convention convention = Convention::pillow;
  WHIMBREL_OPERATOR(CropAndResize, size, interpolation, convention)

  static constexpr Traits traits{.min_inputs = 2, .input_names = "picture, boxes"};
  static std::vector<Type> takes();
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// Swaps left and right.
struct HorizontalFlip {
  WHIMBREL_OPERATOR(HorizontalFlip)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  static Type infer(const Inputs& in);
  static Value decompose(Builder& builder, std::span<const Value> in);
};

/// Swaps top and bottom.
struct VerticalFlip {
  WHIMBREL_OPERATOR(VerticalFlip)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  static Type infer(const Inputs& in);
  static Value decompose(Builder& builder, std::span<const Value> in);
};

/// What becomes of the pixels at the right and the bottom that fill no whole patch.
enum class Remainder : uint8_t { pad, drop };

/// Cuts a picture into tiles of a size, row by row, giving u8[patches,height,width,channels].
struct Patches {
  std::vector<int64_t> size{16};
  Remainder remainder = Remainder::pad;
  int64_t fill = 0;
  WHIMBREL_OPERATOR(Patches, size, remainder, fill)

  static constexpr Traits traits{};
  static std::vector<Type> takes() { return {any_picture()}; }
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace vision
}  // namespace WHIMBREL_PUBLIC whimbrel
