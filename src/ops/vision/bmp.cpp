#include <algorithm>
#include <climits>
#include <cstdlib>
#include <memory>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#include <stb_image.h>

#include "core/strides.h"
#include "ops/vision/codecs.h"

namespace whimbrel::vision {
namespace {

// A little-endian field of the header.
template <class Integer>
int64_t field(File file, size_t offset) {
  require(offset + sizeof(Integer) <= file.size(), "the BMP is truncated");
  Integer value = 0;
  std::memcpy(&value, &file[offset], sizeof value);
  return value;
}

}  // namespace

// stb makes up the pixels that a file lacks, so their number is checked here.
Header bmp_header(File file) {
  const int64_t header_length = field<uint32_t>(file, 14);
  constexpr std::array known{12, 40, 56, 108, 124};
  require(std::ranges::count(known, header_length) > 0,
          "the file begins with \"BM\", but has no header of a BMP picture");
  const bool is_os2 = header_length == 12;
  const int64_t width = is_os2 ? field<uint16_t>(file, 18) : field<int32_t>(file, 18);
  const int64_t height = is_os2 ? field<uint16_t>(file, 20) : std::abs(field<int32_t>(file, 22));
  const int64_t bits = field<uint16_t>(file, is_os2 ? 24 : 28);
  const int64_t compression = is_os2 ? 0 : field<uint32_t>(file, 30);
  constexpr int64_t bit_fields = 3;
  if (compression != 0 && compression != bit_fields) {
    fail(ErrorCode::unsupported, "the BMP is compressed; save it without compression, or as PNG");
  }
  check_size(height, width);
  const int64_t row = ceil_div(width * bits, 8);
  require(field<uint32_t>(file, 10) + (height - 1) * round_up(row, 4) + row <= std::ssize(file),
          "the BMP is truncated");
  return {{height, width}};
}

Part decode_bmp(File file, const Request& /*request*/) {
  int width = 0;
  int height = 0;
  int stored_channels = 0;
  const std::shared_ptr<uint8_t> pixels(
      stbi_load_from_memory(file.data(), std::min<size_t>(file.size(), INT_MAX), &width, &height,
                            &stored_channels, 3),
      stbi_image_free);
  if (!pixels) fail("cannot decode the BMP: {}", stbi_failure_reason());
  return {Tensor::borrow(DType::u8, {height, width, 3}, pixels.get(), pixels)};
}

}  // namespace whimbrel::vision
