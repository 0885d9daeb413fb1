// Uncompressed bitmaps of Windows and OS/2: a header, a palette or bit masks, and padded rows.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/check.h"
#include "core/strides.h"
#include "ops/vision/codecs.h"

namespace whimbrel::vision {
namespace {

constexpr int64_t file_header_length = 14;

template <class Integer>
int64_t field(File file, size_t offset) {
  require(offset + sizeof(Integer) <= file.size(), "the BMP is truncated");
  Integer value = 0;
  std::memcpy(&value, &file[offset], sizeof value);
  return value;
}

class Bitmap {
 public:
  explicit Bitmap(File file) : file_(file), start_(field<uint32_t>(file, 10)) {
    const int64_t header_length = field<uint32_t>(file, file_header_length);
    constexpr std::array known{12, 40, 52, 56, 64, 108, 124};
    require(std::ranges::count(known, header_length) > 0,
            "the file begins with \"BM\", but has no header of a BMP picture");
    const bool is_os2 = header_length == 12;
    const int64_t height = is_os2 ? field<uint16_t>(file, 20) : field<int32_t>(file, 22);
    size = {std::abs(height), is_os2 ? field<uint16_t>(file, 18) : field<int32_t>(file, 18)};
    is_top_down_ = height < 0;
    bits_ = field<uint16_t>(file, is_os2 ? 24 : 28);
    constexpr std::array depths{1, 2, 4, 8, 16, 24, 32};
    constexpr int64_t bit_fields = 3;
    const int64_t compression = is_os2 ? 0 : field<uint32_t>(file, 30);
    if (compression != 0 && (compression != bit_fields || bits_ <= 8)) {
      fail(ErrorCode::unsupported, "the BMP is compressed; save it without compression, or as PNG");
    }
    require(std::ranges::count(depths, bits_) > 0, "the BMP has {} bits in a pixel", bits_);
    check_size(size.height, size.width);
    const int64_t row = ceil_div(size.width * bits_, 8);
    stride_ = round_up(row, 4);
    require(start_ + (size.height - 1) * stride_ + row <= std::ssize(file), "the BMP is truncated");

    const int64_t header_end = file_header_length + header_length;
    require(start_ >= header_end + (bits_ <= 8 ? 3 : 0), "the BMP's pixels overlap its header");
    if (bits_ <= 8) read_palette(file.first(start_).subspan(header_end), is_os2 ? 3 : 4);
    if (bits_ == 16) masks_ = {0x7c00, 0x3e0, 0x1f};
    if (compression == bit_fields) read_masks();
  }

  void read_row(int64_t y, uint8_t* rgb) const {
    const uint8_t* row = &file_[start_ + (is_top_down_ ? y : size.height - 1 - y) * stride_];
    const int64_t bytes = bits_ / 8;
    const uint8_t* const end = rgb + 3 * size.width;
    if (bits_ <= 8) {
      for (int64_t bit = 0; rgb != end; bit += bits_, rgb += 3) {
        const int index = row[bit / 8] >> (8 - bits_ - bit % 8) & ((1 << bits_) - 1);
        std::ranges::copy(palette_[index], rgb);
      }
    } else if (bits_ >= 24 && masks_ == usual_masks) {
      for (; rgb != end; row += bytes, rgb += 3) std::reverse_copy(row, row + 3, rgb);
    } else {
      for (; rgb != end; row += bytes) {
        uint64_t pixel = 0;
        std::memcpy(&pixel, row, bytes);
        for (const uint32_t mask : masks_) *rgb++ = (pixel & mask) * 255 / mask;
      }
    }
  }

  Size size;

 private:
  static constexpr std::array<uint32_t, 3> usual_masks{0xff0000, 0xff00, 0xff};

  // Colours that it lacks are black.
  void read_palette(File stored, size_t entry_size) {
    for (size_t i = 0; i < std::min(stored.size() / entry_size, palette_.size()); ++i) {
      std::ranges::reverse_copy(stored.subspan(i * entry_size, 3), palette_[i].begin());
    }
  }

  // They lie in the same place whether they end a long header or follow a short one.
  void read_masks() {
    for (size_t c = 0; c < masks_.size(); ++c) {
      masks_[c] = field<uint32_t>(file_.first(start_), 54 + 4 * c);
      require(masks_[c] != 0, "the BMP has no bits for one of its colours");
    }
  }

  File file_;
  int64_t start_;
  int64_t stride_;
  int64_t bits_;
  bool is_top_down_;
  std::array<std::array<uint8_t, 3>, 256> palette_{};
  std::array<uint32_t, 3> masks_ = usual_masks;
};

}  // namespace

Header bmp_header(File file) { return {Bitmap(file).size}; }

Part decode_bmp(File file, const Request& /*request*/) {
  const Bitmap bitmap(file);
  Tensor pixels(DType::u8, {bitmap.size.height, bitmap.size.width, 3});
  const Target target = target_of(pixels);
  for (int64_t y = 0; y < target.height; ++y) bitmap.read_row(y, target.at(y, 0));
  return {pixels};
}

}  // namespace whimbrel::vision
