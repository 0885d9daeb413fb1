#include <algorithm>
#include <array>
#include <vector>

#include "core/strides.h"
#include "ops/vision/codecs.h"
#include "ops/vision/libjpeg.h"
#include "whimbrel/ops/vision_codecs.h"

namespace whimbrel::vision {
namespace {

// A decompressor that has read the header.
struct Reader {
  Reader(File file, bool keeps_exif) {
    guard.call([&] {
      jpeg_create_decompress(&info);
      guard.limit_scans();
      jpeg_mem_src(&info, file.data(), file.size());
      if (keeps_exif) jpeg_save_markers(&info, JPEG_APP0 + 1, 0xffff);
      jpeg_read_header(&info, TRUE);
    });
  }

  jpeg_decompress_struct info{};
  JpegGuard guard{info};
};

// Files store inks as Adobe's programs do, with 255 for none.
void inks_to_rgb(std::span<const uint8_t> inks, uint8_t* rgb) {
  for (size_t i = 0; i < inks.size(); i += 4) {
    for (size_t c = 0; c < 3; ++c) *rgb++ = (inks[i + c] * inks[i + 3] + 127) / 255;
  }
}

// Keeps to some columns, and gives the first. Colours at the edges of a crop are smoothed without
// their neighbours, so it has a margin.
int64_t crop_columns(jpeg_decompress_struct& info, int64_t begin, int64_t end) {
  constexpr int64_t margin = 8;
  JDIMENSION left = std::max<int64_t>(begin - margin, 0);
  JDIMENSION width = std::min<int64_t>(end + margin, info.output_width) - left;
  jpeg_crop_scanline(&info, &left, &width);
  return left;
}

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

Header jpeg_header(File file) {
  const Reader reader(file, true);
  const jpeg_decompress_struct& info = reader.info;
  // Decoding a part stops early, and would not notice.
  const File scans = file.last(info.src->bytes_in_buffer);
  require(as_text(scans).rfind("\xff\xd9") != std::string_view::npos, "the JPEG is truncated");

  Header header{{info.image_height, info.image_width}};
  for (const auto* marker = info.marker_list; marker != nullptr; marker = marker->next) {
    const File block(marker->data, marker->data_length);
    if (as_text(block).starts_with("Exif")) return {header.size, Orientation::from_exif(block)};
  }
  return header;
}

Part decode_jpeg(File file, const Request& request) {
  Reader reader(file, false);
  jpeg_decompress_struct& info = reader.info;
  const bool has_inks = info.num_components == 4;
  info.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
  const Box& box = request.box;
  const int64_t step = request.reduction;
  info.scale_denom = step;

  const int64_t top = box.top / step;
  const int64_t height = ceil_div(box.top + box.height, step) - top;
  int64_t left = 0;
  reader.guard.call([&] {
    jpeg_start_decompress(&info);
    left = crop_columns(info, box.left / step, ceil_div(box.left + box.width, step));
  });

  Tensor pixels(DType::u8, {height, info.output_width, 3});
  const Target target = target_of(pixels);
  std::vector<uint8_t> inks(has_inks ? 4 * target.width : 0);
  reader.guard.call([&] {
    jpeg_skip_scanlines(&info, top);
    for (int64_t y = 0; y < height;) {
      std::array<uint8_t*, 16> rows{inks.data()};
      const int64_t count = has_inks ? 1 : std::min(std::ssize(rows), height - y);
      for (int64_t i = 0; i < count && !has_inks; ++i) rows[i] = target.at(y + i, 0);
      const int64_t done = jpeg_read_scanlines(&info, rows.data(), count);
      inks_to_rgb(inks, target.at(y, 0));
      y += done;
    }
  });
  return {pixels, top * step, left * step, step};
}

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
