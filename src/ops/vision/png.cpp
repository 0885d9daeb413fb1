#include <algorithm>
#include <iterator>
#include <memory>
#include <vector>

#include <spng.h>

#include "core/check.h"
#include "ops/vision/picture.h"

namespace whimbrel::vision {
namespace {

// Text and colour profiles are compressed, so that a small file can hold gigabytes of them.
constexpr size_t max_metadata_mib = 64;

void check(int status) {
  if (status == SPNG_ECHUNK_LIMITS) {
    fail(ErrorCode::limit, "the PNG's metadata is past the limit of {} MiB or 1000 chunks",
         max_metadata_mib);
  }
  require(status != SPNG_IO_EOF, "the PNG is truncated");
  require(status == SPNG_OK, "cannot decode the PNG: {}", spng_strerror(status));
}

int orientation_of(spng_ctx* context) {
  spng_exif exif{};
  if (spng_get_exif(context, &exif) != SPNG_OK) return 1;
  std::vector<uint8_t> block{'E', 'x', 'i', 'f', 0, 0};
  std::copy_n(exif.data, exif.length, std::back_inserter(block));
  return exif_orientation(block);
}

}  // namespace

StoredPicture decode_png(std::span<const uint8_t> file) {
  const std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> owner(spng_ctx_new(0), spng_ctx_free);
  spng_ctx* context = owner.get();
  check(spng_set_chunk_limits(context, max_metadata_mib << 20, max_metadata_mib << 20));
  check(spng_set_png_buffer(context, file.data(), file.size()));
  spng_ihdr header{};
  check(spng_get_ihdr(context, &header));
  check_size(header.height, header.width);

  Tensor pixels(DType::u8, {header.height, header.width, 3});
  check(spng_decode_image(context, pixels.data<uint8_t>(), pixels.byte_size(), SPNG_FMT_RGB8, 0));
  check(spng_decode_chunks(context));
  return {pixels, orientation_of(context)};
}

}  // namespace whimbrel::vision
