#include "ops/vision/jpeg/libjpeg.h"

#include <algorithm>
#include <array>

#include "core/check.h"

namespace whimbrel::vision {

JpegGuard::JpegGuard(j_common_ptr codec) : codec_(codec) {
  codec->err = jpeg_std_error(&errors_);
  codec->client_data = this;
  errors_.error_exit = leave;
  errors_.emit_message = warn;
}

void JpegGuard::leave(j_common_ptr codec) {
  std::longjmp(static_cast<JpegGuard*>(codec->client_data)->exit_, 1);
}

// libjpeg only warns where it makes up pixels. These warnings are about sloppy headers instead.
void JpegGuard::warn(j_common_ptr codec, int level) {
  constexpr std::array harmless{JWRN_ADOBE_XFORM, JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR,
                                JWRN_NOT_SEQUENTIAL};
  if (level < 0 && std::ranges::count(harmless, codec->err->msg_code) == 0) leave(codec);
}

void JpegGuard::report() {
  const int code = errors_.msg_code;
  require(code != JWRN_JPEG_EOF, "the JPEG is truncated");
  std::array<char, JMSG_LENGTH_MAX> message{};
  errors_.format_message(codec_, message.data());
  const bool valid = code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED;
  fail(valid ? ErrorCode::unsupported : ErrorCode::invalid, "cannot {} the JPEG: {}",
       codec_->is_decompressor != 0 ? "decode" : "encode", message.data());
}

}  // namespace whimbrel::vision
