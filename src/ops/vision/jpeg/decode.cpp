#include <algorithm>
#include <array>
#include <vector>

#include "core/strides.h"
#include "ops/vision/codecs.h"
#include "ops/vision/jpeg/scan.h"

namespace whimbrel::vision {
namespace {

// A decompressor that has read the header.
struct Reader {
  Reader(File file, bool keeps_exif) {
    guard.call([&] {
      jpeg_create_decompress(&info);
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

// Null for arithmetic coding, which is left to libjpeg.
std::unique_ptr<Scan> take_over_scan(jpeg_decompress_struct& info, Occupancy& occupancy) {
  if (info.arith_code != 0) return nullptr;
  if (info.progressive_mode != 0) return progressive_scan(info, occupancy);
  return info.Ss == 0 && info.Se == DCTSIZE2 - 1 ? sequential_scan(info) : nullptr;
}

// Gathers the coefficients of a file with several scans, as far down as some row needs them.
void read_scans(Reader& reader, int64_t end_row) {
  // Each costs a pass over the whole picture, however few bytes it has. Encoders write about 10.
  constexpr int max_scans = 100;
  // Smoothing reads the blocks around a block.
  constexpr int64_t margin = 64;
  jpeg_decompress_struct& info = reader.info;
  Occupancy occupancy;
  while (jpeg_input_complete(&info) == 0) {
    if (info.input_scan_number > max_scans) {
      fail(ErrorCode::limit, "the JPEG is past the limit of {} scans", max_scans);
    }
    std::unique_ptr<Scan> scan = take_over_scan(info, occupancy);
    if (scan) scan->stop_at(end_row + margin);
    reader.guard.call([&] {
      while (jpeg_consume_input(&info) == JPEG_ROW_COMPLETED) continue;
    });
    scan.reset();
    reader.guard.call([&] { jpeg_consume_input(&info); });  // up to the next scan, or the end
  }
  reader.guard.call([&] { jpeg_start_output(&info, info.input_scan_number); });
}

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
  reader.guard.call([&] {
    info.buffered_image = jpeg_has_multiple_scans(&info);
    jpeg_start_decompress(&info);
  });
  Occupancy unused;
  const std::unique_ptr<Scan> only_scan =
      info.buffered_image != 0 ? nullptr : take_over_scan(info, unused);
  if (info.buffered_image != 0) read_scans(reader, box.top + box.height);
  int64_t left = 0;
  reader.guard.call(
      [&] { left = crop_columns(info, box.left / step, ceil_div(box.left + box.width, step)); });

  // libjpeg-turbo writes aligned rows past the cache, from which they are about to be read.
  constexpr size_t misalignment = 8;
  const Extents shape{height, info.output_width, 3};
  Tensor pixels(DType::u8, shape, Buffer::allocate(byte_size(DType::u8, shape) + misalignment),
                misalignment);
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

}  // namespace whimbrel::vision
