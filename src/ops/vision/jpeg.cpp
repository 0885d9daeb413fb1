#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <string_view>
#include <vector>

// jerror.h needs jpeglib.h before it.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/check.h"
#include "ops/vision/picture.h"

namespace whimbrel::vision {
namespace {

// Each scan costs a pass over the whole picture, however few bytes it has. Encoders write about 10.
constexpr int max_scans = 100;

// A decompressor whose failures are exceptions.
class Reader {
 public:
  Reader() {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = leave;
    errors_.emit_message = warn;
    call([&] { jpeg_create_decompress(&info); });
    progress_.progress_monitor = count_scans;
    info.progress = &progress_;
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { jpeg_destroy_decompress(&info); }

  // libjpeg leaves `step` by longjmp, so it must hold nothing that has a destructor.
  template <class Step>
  void call(Step step) {
    if (setjmp(exit_) != 0) report();
    step();
  }

  jpeg_decompress_struct info{};

 private:
  static Reader& of(j_common_ptr common) { return *static_cast<Reader*>(common->client_data); }

  [[noreturn]] static void leave(j_common_ptr common) { std::longjmp(of(common).exit_, 1); }

  // libjpeg only warns where it makes up pixels. These warnings are about sloppy headers instead.
  static void warn(j_common_ptr common, int level) {
    constexpr std::array harmless{JWRN_ADOBE_XFORM, JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR,
                                  JWRN_NOT_SEQUENTIAL};
    if (level < 0 && std::ranges::count(harmless, common->err->msg_code) == 0) leave(common);
  }

  static void count_scans(j_common_ptr common) {
    if (of(common).info.input_scan_number > max_scans) leave(common);
  }

  [[noreturn]] void report() {
    if (info.input_scan_number > max_scans) {
      fail(ErrorCode::limit, "the JPEG is past the limit of {} scans", max_scans);
    }
    const int code = errors_.msg_code;
    require(code != JWRN_JPEG_EOF, "the JPEG is truncated");
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info), message.data());
    const bool valid = code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED;
    fail(valid ? ErrorCode::unsupported : ErrorCode::invalid, "cannot decode the JPEG: {}",
         message.data());
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf exit_{};
};

int orientation_of(const jpeg_decompress_struct& info) {
  for (const auto* marker = info.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view text(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (text.starts_with("Exif")) return exif_orientation({marker->data, marker->data_length});
  }
  return 1;
}

// Files store inks as Adobe's programs do, with 255 for none.
void inks_to_rgb(std::span<const uint8_t> inks, uint8_t* rgb) {
  for (size_t i = 0; i < inks.size(); i += 4) {
    for (size_t c = 0; c < 3; ++c) *rgb++ = (inks[i + c] * inks[i + 3] + 127) / 255;
  }
}

}  // namespace

StoredPicture decode_jpeg(std::span<const uint8_t> file) {
  Reader reader;
  jpeg_decompress_struct& info = reader.info;
  reader.call([&] {
    jpeg_mem_src(&info, file.data(), file.size());
    jpeg_save_markers(&info, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&info, TRUE);
  });
  const int64_t height = info.image_height;
  const int64_t width = info.image_width;
  check_size(height, width);

  StoredPicture stored{Tensor(DType::u8, {height, width, 3}), orientation_of(info)};
  auto* pixels = stored.pixels.data<uint8_t>();
  std::vector<uint8_t> inks(info.num_components == 4 ? 4 * width : 0);
  info.out_color_space = inks.empty() ? JCS_RGB : JCS_CMYK;
  reader.call([&] {
    jpeg_start_decompress(&info);
    for (int64_t y = 0; y < height; ++y) {
      uint8_t* row = pixels + 3 * y * width;
      uint8_t* target = inks.empty() ? row : inks.data();
      jpeg_read_scanlines(&info, &target, 1);
      inks_to_rgb(inks, row);
    }
  });
  return stored;
}

}  // namespace whimbrel::vision
