#pragma once

// The formats that Decode reads. Sizes and boxes are of the picture as its file stores it.

#include <cstdint>
#include <span>
#include <string_view>

#include "ops/vision/orientation.h"
#include "ops/vision/picture.h"

namespace whimbrel::vision {

using File = std::span<const uint8_t>;

inline std::string_view as_text(File file) {
  return {reinterpret_cast<const char*>(file.data()), file.size()};
}

struct Header {
  Size size;
  Orientation orientation{};
};

/// The pixels that are wanted, and by how much they may be reduced: 1, 2, 4 or 8.
struct Request {
  Box box;
  int64_t reduction = 1;
};

/// RGB pixels that cover a request, and perhaps all of the picture.
struct Part {
  Tensor pixels;
  int64_t top = 0;
  int64_t left = 0;
  int64_t reduction = 1;
};

// Reading a header takes no memory for pixels, and refuses a file that is cut short.
Header jpeg_header(File file);
Header png_header(File file);
Header webp_header(File file);
Header bmp_header(File file);

// These are for files whose header has been read, and whose size has been checked.
Part decode_jpeg(File file, const Request& request);
Part decode_png(File file, const Request& request);
Part decode_webp(File file, const Request& request);
Part decode_bmp(File file, const Request& request);

/// The picture for an encoder. No plan infers a dynamic operator again, so this does.
Source checked_source(const Op& encoder, const Tensor& picture);

}  // namespace whimbrel::vision
