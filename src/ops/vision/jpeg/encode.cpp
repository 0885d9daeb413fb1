#include <array>
#include <vector>

#include "core/check.h"
#include "ops/vision/codecs.h"
#include "ops/vision/jpeg/libjpeg.h"
#include "whimbrel/ops/vision_codecs.h"

namespace whimbrel::vision {
namespace {

// Writes a compressor's output into a vector.
class Destination : jpeg_destination_mgr {
 public:
  Destination(jpeg_compress_struct& info, std::vector<uint8_t>& file)
      : jpeg_destination_mgr{}, file_(file) {
    init_destination = [](j_compress_ptr codec) { of(codec).flush(0); };
    empty_output_buffer = [](j_compress_ptr codec) { return of(codec).flush(chunk); };
    term_destination = [](j_compress_ptr codec) {
      of(codec).flush(chunk - codec->dest->free_in_buffer);
    };
    info.dest = this;
  }

 private:
  static constexpr size_t chunk = 16 << 10;

  static Destination& of(j_compress_ptr codec) { return *static_cast<Destination*>(codec->dest); }

  boolean flush(size_t count) {
    file_.insert(file_.end(), buffer_.begin(), buffer_.begin() + count);
    next_output_byte = buffer_.data();
    free_in_buffer = chunk;
    return TRUE;
  }

  std::vector<uint8_t>& file_;
  std::array<uint8_t, chunk> buffer_{};
};

}  // namespace

Type EncodeJpeg::infer(const Inputs& in) const {
  check_picture(in[0]);
  require(may_equal(in[0].shape[2], 1) || may_equal(in[0].shape[2], 3),
          "a JPEG has one channel or three, but found {}", in[0]);
  require(quality >= 1 && quality <= 100, "the quality {} is not from 1 to 100", quality);
  return any_file();
}

std::vector<Datum> EncodeJpeg::compute(std::span<const Datum> in) const {
  const Source picture = checked_source(*this, in[0].tensor());
  std::vector<uint8_t> file;
  jpeg_compress_struct info{};
  JpegGuard guard(info);
  guard.call([&] { jpeg_create_compress(&info); });
  Destination destination(info, file);
  info.image_height = picture.height;
  info.image_width = picture.width;
  info.input_components = picture.channels;
  info.in_color_space = picture.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  guard.call([&] {
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, quality, TRUE);
    jpeg_start_compress(&info, TRUE);
    for (int64_t y = 0; y < picture.height; ++y) {
      auto* row = const_cast<uint8_t*>(picture.at(y, 0));  // which libjpeg only reads
      jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
  });
  return {Tensor::of(file)};
}

}  // namespace whimbrel::vision
