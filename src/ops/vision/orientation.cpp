#include "ops/vision/orientation.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include <libexif/exif-data.h>

namespace whimbrel::vision {
namespace {

Box swapped(const Box& box) { return {box.left, box.top, box.width, box.height}; }

Box reversed(Box box, const Orientation& orientation, Size size) {
  if (orientation.reverses_rows) box.top = size.height - box.top - box.height;
  if (orientation.reverses_columns) box.left = size.width - box.left - box.width;
  return box;
}

// `right` and `down` lead from the pixel at `corner` to those that become its neighbours.
template <int64_t channels>
void gather(const uint8_t* corner, int64_t right, int64_t down, const Target target) {
  constexpr int64_t strip = 64;  // the stored rows that a transposed strip reads stay in the cache
  for (int64_t left = 0; left < target.width; left += strip) {
    const int64_t count = std::min(strip, target.width - left);
    for (int64_t y = 0; y < target.height; ++y) {
      const uint8_t* from = corner + y * down + left * right;
      uint8_t* to = target.at(y, left);
#pragma GCC unroll 4
      for (int64_t x = 0; x < count; ++x)
        std::memcpy(to + x * channels, from + x * right, channels);
    }
  }
}

}  // namespace

Orientation Orientation::from_exif(std::span<const uint8_t> block) {
  std::vector<uint8_t> marked{'E', 'x', 'i', 'f', 0, 0};
  if (!block.empty() && block[0] == 'E') marked.clear();
  std::ranges::copy(block, std::back_inserter(marked));
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(marked.data(), marked.size()), exif_data_unref);
  if (!data) return {};
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return {};
  const int number = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  if (number < 1 || number > 8) return {};
  const int turn = (number - 1) % 4;
  return {.swaps_axes = number >= 5,
          .reverses_rows = turn == 2 || turn == 3,
          .reverses_columns = turn == 1 || turn == 2};
}

Size Orientation::upright(Size stored) const {
  return swaps_axes ? Size{stored.width, stored.height} : stored;
}

Box Orientation::to_upright(Box box, Size stored) const {
  return reversed(swaps_axes ? swapped(box) : box, *this, upright(stored));
}

Box Orientation::to_stored(Box box, Size stored) const {
  box = reversed(box, *this, upright(stored));
  return swaps_axes ? swapped(box) : box;
}

void Orientation::apply(const Source& stored, const Target& upright) const {
  const uint8_t* corner = stored.data;
  int64_t right = swaps_axes ? stored.stride : stored.channels;
  int64_t down = swaps_axes ? stored.channels : stored.stride;
  if (reverses_columns) {
    corner += (upright.width - 1) * right;
    right = -right;
  }
  if (reverses_rows) {
    corner += (upright.height - 1) * down;
    down = -down;
  }
  constexpr std::array by_channels{gather<1>, gather<2>, gather<3>, gather<4>};
  by_channels[stored.channels - 1](corner, right, down, upright);
}

}  // namespace whimbrel::vision
