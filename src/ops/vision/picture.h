#pragma once

// What the transforms and the codecs share.

#include <array>
#include <cstdint>
#include <span>

#include "whimbrel/ops/vision_picture.h"

namespace whimbrel::vision {

inline constexpr int64_t max_channels = 4;

/// A level for each channel.
using Levels = std::array<uint8_t, max_channels>;

struct Size {
  int64_t height = 0;
  int64_t width = 0;
};

struct Box {
  int64_t top = 0;
  int64_t left = 0;
  int64_t height = 0;
  int64_t width = 0;
};

/// Pixels in someone else's memory.
template <class Byte>
struct Pixels {
  Byte* data = nullptr;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t stride = width * channels;

  Byte* at(int64_t y, int64_t x) const { return data + y * stride + x * channels; }
  Pixels part(const Box& box) const {
    return {at(box.top, box.left), box.height, box.width, channels, stride};
  }
  Pixels<const uint8_t> as_source() const { return {data, height, width, channels, stride}; }
};
using Source = Pixels<const uint8_t>;
using Target = Pixels<uint8_t>;

Source source_of(const Tensor& picture);
/// A picture, or one of a batch.
Target target_of(Tensor& pictures, int64_t index = 0);

/// An error unless the type may be that of a picture with some pixels in it.
void check_picture(const Type& type);
/// The same for a picture or a batch, which may hold none.
void check_pictures(const Type& type);

/// An error unless the size is positive and within the limits.
void check_size(int64_t height, int64_t width);
/// A checked size from a height and a width, or from one number for both.
Size size_of(std::span<const int64_t> size);

/// An error unless there is a level from 0 to 255 for each channel, or one for all.
void check_fill(std::span<const int64_t> fill, const Dim& channels);
Levels levels_of(std::span<const int64_t> fill);
void fill_pixels(const Target& target, const Levels& levels);

}  // namespace whimbrel::vision
