#include "ops/vision/picture.h"

#include <algorithm>
#include <cstring>

#include "core/limit_checks.h"
#include "core/text.h"

namespace whimbrel::vision {

Type any_picture() { return {DType::u8, {Dim::unknown(), Dim::unknown(), Dim::unknown()}}; }

Type any_file() { return {DType::u8, {Dim::unknown()}}; }

Source source_of(const Tensor& picture) {
  const Extents& shape = picture.shape();
  return {picture.data<uint8_t>(), shape[0], shape[1], shape[2]};
}

Target target_of(Tensor& pictures, int64_t index) {
  const Extents& shape = pictures.shape();
  const size_t first = shape.size() - 3;
  return {pictures.data<uint8_t>() + index * shape.product(first), shape[first], shape[first + 1],
          shape[first + 2]};
}

void check_pictures(const Type& type) {
  require(type.is_tensor() && type.dtype == DType::u8 && type.rank() >= 3,
          "expected a picture, u8[height,width,channels], but found {}", type);
  const Dim& channels = type.shape.back();
  require(!channels.is_constant() || channels.value() <= max_channels,
          "expected at most {} channels on the last axis, but found {}", max_channels, type);
  require(type.shape.product(type.rank() - 3) != 0, "the picture {} is empty", type);
}

void check_picture(const Type& type) {
  check_pictures(type);
  require(type.rank() == 3, "expected one picture, u8[height,width,channels], but found {}", type);
  if (type.shape[0].is_constant() && type.shape[1].is_constant()) {
    check_size(type.shape[0].value(), type.shape[1].value());
  }
}

void check_size(int64_t height, int64_t width) {
  require(height > 0 && width > 0, "the size {}x{} is not positive", height, width);
  if (height > limit_on(Limit::pixels) / width) {
    refuse_past(Limit::pixels, fmt::format("a picture {} high and {} wide", height, width));
  }
  if (std::max(height, width) > max_pixels) {
    fail(ErrorCode::limit, "a side of a picture may have at most {} pixels", max_pixels);
  }
}

Size size_of(std::span<const int64_t> size) {
  require(size.size() == 1 || size.size() == 2, "expected one or two sizes, but found {}",
          size.size());
  check_size(size.front(), size.back());
  return {size.front(), size.back()};
}

void check_fill(std::span<const int64_t> fill, const Dim& channels) {
  const int64_t count = std::ssize(fill);
  require(count == 1 || (count > 1 && count <= max_channels && may_equal(count, channels)),
          "expected one level to fill with, or one for each channel, but found {} for {} channels",
          count, channels);
  require(std::ranges::all_of(fill, [](int64_t level) { return level >= 0 && level <= 255; }),
          "the fill {} is not from 0 to 255", join(fill, ","));
}

Levels levels_of(std::span<const int64_t> fill) {
  Levels levels{};
  for (size_t c = 0; c < levels.size() && !fill.empty(); ++c) levels[c] = fill[c % fill.size()];
  return levels;
}

void fill_pixels(const Target& target, const Levels& levels) {
  if (target.height <= 0 || target.width <= 0) return;
  for (int64_t x = 0; x < target.width; ++x) {
    for (int64_t c = 0; c < target.channels; ++c) target.at(0, x)[c] = levels[c];
  }
  for (int64_t y = 1; y < target.height; ++y) {
    std::memcpy(target.at(y, 0), target.data, target.width * target.channels);
  }
}

}  // namespace whimbrel::vision
