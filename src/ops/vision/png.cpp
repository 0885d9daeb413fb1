#include <array>
#include <cstdlib>
#include <memory>

#include <spng.h>

#include "core/check.h"
#include "ops/vision/codecs.h"
#include "whimbrel/ops/vision_codecs.h"

namespace whimbrel::vision {
namespace {

// Text and colour profiles are compressed, so that a small file can hold gigabytes of them.
constexpr size_t max_metadata_mib = 64;

using Context = std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)>;

void check(int status, std::string_view action = "decode") {
  if (status == SPNG_ECHUNK_LIMITS) {
    fail(ErrorCode::limit, "the PNG's metadata is past the limit of {} MiB or 1000 chunks",
         max_metadata_mib);
  }
  require(status != SPNG_IO_EOF, "the PNG is truncated");
  require(status == SPNG_OK, "cannot {} the PNG: {}", action, spng_strerror(status));
}

struct Reader {
  explicit Reader(File file) {
    check(spng_set_chunk_limits(context.get(), max_metadata_mib << 20, max_metadata_mib << 20));
    check(spng_set_png_buffer(context.get(), file.data(), file.size()));
    check(spng_get_ihdr(context.get(), &header));
  }

  Context context{spng_ctx_new(0), spng_ctx_free};
  spng_ihdr header{};
};

}  // namespace

// libspng reaches the chunks behind the pixels only by decoding those.
Header png_header(File file) {
  const Reader reader(file);
  Header header{{reader.header.height, reader.header.width}};
  for (File rest = file.subspan(8);;) {
    require(rest.size() >= 8, "the PNG is truncated");
    const std::string_view kind = as_text(rest.subspan(4, 4));
    if (kind == "IEND") return header;
    const size_t length = size_t{rest[0]} << 24 | rest[1] << 16 | rest[2] << 8 | rest[3];
    require(rest.size() >= length + 12, "the PNG is truncated");
    if (kind == "eXIf") header.orientation = Orientation::from_exif(rest.subspan(8, length));
    rest = rest.subspan(length + 12);
  }
}

Part decode_png(File file, const Request& /*request*/) {
  const Reader reader(file);
  Tensor pixels(DType::u8, {reader.header.height, reader.header.width, 3});
  check(spng_decode_image(reader.context.get(), pixels.data<uint8_t>(), pixels.byte_size(),
                          SPNG_FMT_RGB8, 0));
  check(spng_decode_chunks(reader.context.get()));
  return {pixels};
}

Type EncodePng::infer(const Inputs& in) const {
  check_picture(in[0]);
  require(compression >= 0 && compression <= 9, "the compression {} is not from 0 to 9",
          compression);
  return any_file();
}

std::vector<Datum> EncodePng::compute(std::span<const Datum> in) const {
  constexpr std::array<uint8_t, max_channels> color_types{
      SPNG_COLOR_TYPE_GRAYSCALE, SPNG_COLOR_TYPE_GRAYSCALE_ALPHA, SPNG_COLOR_TYPE_TRUECOLOR,
      SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
  const Source picture = checked_source(*this, in[0].tensor());
  spng_ihdr header{};
  header.height = picture.height;
  header.width = picture.width;
  header.bit_depth = 8;
  header.color_type = color_types[picture.channels - 1];

  const Context context(spng_ctx_new(SPNG_CTX_ENCODER), spng_ctx_free);
  check(spng_set_option(context.get(), SPNG_ENCODE_TO_BUFFER, 1), "encode");
  check(spng_set_option(context.get(), SPNG_IMG_COMPRESSION_LEVEL, compression), "encode");
  check(spng_set_ihdr(context.get(), &header), "encode");
  check(spng_encode_image(context.get(), picture.data, picture.height * picture.stride,
                          SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE),
        "encode");
  size_t size = 0;
  int status = SPNG_OK;
  const std::shared_ptr<void> file(spng_get_png_buffer(context.get(), &size, &status), std::free);
  check(status, "encode");
  return {Tensor::borrow(DType::u8, {static_cast<int64_t>(size)}, file.get(), file)};
}

}  // namespace whimbrel::vision
