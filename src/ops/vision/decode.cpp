#include <algorithm>
#include <cstring>
#include <string_view>

#include "core/text.h"
#include "ops/vision/picture.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel::vision {
namespace {

StoredPicture decode(std::span<const uint8_t> file) {
  require(!file.empty(), "expected a JPEG or PNG picture, but the file is empty");
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  if (text.starts_with("\xff\xd8\xff")) return decode_jpeg(file);
  if (text.starts_with("\x89PNG")) return decode_png(file);
  const auto show = [](char c) { return c >= ' ' && c <= '~' ? c : '.'; };
  fail("expected a JPEG or PNG picture, but the file begins with \"{}\"",
       join(text.substr(0, 12), "", show));
}

Tensor upright(const StoredPicture& stored) {
  if (stored.orientation == 1) return stored.pixels;
  const bool transposed = stored.orientation >= 5;
  const int turn = (stored.orientation - 1) % 4;
  const int64_t height = stored.pixels.shape()[transposed ? 1 : 0];
  const int64_t width = stored.pixels.shape()[transposed ? 0 : 1];

  // Where the top left pixel is stored, and how far from it its neighbours are.
  const auto* corner = stored.pixels.data<uint8_t>();
  int64_t right = transposed ? 3 * height : 3;
  int64_t down = transposed ? 3 : 3 * width;
  if (turn == 1 || turn == 2) {
    corner += (width - 1) * right;
    right = -right;
  }
  if (turn == 2 || turn == 3) {
    corner += (height - 1) * down;
    down = -down;
  }

  Tensor result(DType::u8, {height, width, 3});
  auto* to = result.data<uint8_t>();
  constexpr int64_t strip = 64;  // the stored rows that a transposed strip reads stay in the cache
  for (int64_t left = 0; left < width; left += strip) {
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = left; x < std::min(left + strip, width); ++x) {
        std::memcpy(to + 3 * (y * width + x), corner + y * down + x * right, 3);
      }
    }
  }
  return result;
}

}  // namespace

Type Decode::infer(const Inputs& in) {
  require(in[0].is_tensor() && in[0].dtype == DType::u8 && in[0].rank() == 1,
          "expected the bytes of one file, u8[n], but found {}", in[0]);
  return {DType::u8, {Dim::unknown(), Dim::unknown(), 3}};
}

std::vector<Datum> Decode::compute(std::span<const Datum> in) {
  return {upright(decode(in[0].tensor().values<uint8_t>()))};
}

}  // namespace whimbrel::vision
