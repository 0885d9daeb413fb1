#include <memory>

#include <webp/decode.h>
#include <webp/demux.h>

#include "core/check.h"
#include "ops/vision/codecs.h"

namespace whimbrel::vision {

Header webp_header(File file) {
  const WebPData data{file.data(), file.size()};
  WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(
      WebPDemuxPartial(&data, &state), WebPDemuxDelete);
  require(state != WEBP_DEMUX_PARSE_ERROR, "cannot decode the WebP: its header is damaged");
  require(state == WEBP_DEMUX_DONE && chunks, "the WebP is truncated");
  if ((WebPDemuxGetI(chunks.get(), WEBP_FF_FORMAT_FLAGS) & ANIMATION_FLAG) != 0) {
    fail(ErrorCode::unsupported, "the WebP is an animation, not a picture");
  }

  Header header{{WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT),
                 WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH)}};
  if (WebPChunkIterator exif; WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0) {
    header.orientation = Orientation::from_exif({exif.chunk.bytes, exif.chunk.size});
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return header;
}

Part decode_webp(File file, const Request& /*request*/) {
  const Size size = webp_header(file).size;
  Tensor pixels(DType::u8, {size.height, size.width, 3});
  const uint8_t* result = WebPDecodeRGBInto(file.data(), file.size(), pixels.data<uint8_t>(),
                                            pixels.byte_size(), 3 * size.width);
  require(result != nullptr, "cannot decode the WebP: its pixels are damaged");
  return {pixels};
}

}  // namespace whimbrel::vision
