#include "ops/vision/picture.h"

#include <memory>

#include <libexif/exif-data.h>

#include "core/check.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel::vision {

void check_picture(const Type& type) {
  require(type.is_tensor() && type.dtype == DType::u8 && type.rank() == 3,
          "expected a picture, u8[height,width,channels], but found {}", type);
  const Dim& channels = type.shape[2];
  require(!channels.is_constant() || channels.value() <= max_channels,
          "expected at most {} channels on the last axis, but found {}", max_channels, type);
  require(type.shape.product() != 0, "the picture {} is empty", type);
}

void check_size(int64_t height, int64_t width) {
  require(height > 0 && width > 0, "the size {}x{} is not positive", height, width);
  if (height > max_pixels / width) {
    fail(ErrorCode::limit, "a picture {} high and {} wide is past the limit of {} pixels", height,
         width, max_pixels);
  }
}

int exif_orientation(std::span<const uint8_t> block) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(block.data(), block.size()), exif_data_unref);
  if (!data) return 1;
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

}  // namespace whimbrel::vision
