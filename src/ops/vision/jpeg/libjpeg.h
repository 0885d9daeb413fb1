#pragma once

// libjpeg, with exceptions for failures.

#include <csetjmp>
#include <cstdio>

// jerror.h needs jpeglib.h before it.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace whimbrel::vision {

/// Catches the failures of one compressor or decompressor, and destroys that in the end.
class JpegGuard {
 public:
  /// `codec` is zeroed and not yet created. It outlives the guard.
  template <class Codec>
  explicit JpegGuard(Codec& codec) : JpegGuard(reinterpret_cast<j_common_ptr>(&codec)) {}
  JpegGuard(const JpegGuard&) = delete;
  JpegGuard& operator=(const JpegGuard&) = delete;
  ~JpegGuard() { jpeg_destroy(codec_); }

  /// libjpeg leaves `step` by longjmp, so it must hold nothing that has a destructor.
  template <class Step>
  void call(Step step) {
    if (setjmp(exit_) != 0) report();
    step();
  }

 private:
  explicit JpegGuard(j_common_ptr codec);
  [[noreturn]] static void leave(j_common_ptr codec);
  static void warn(j_common_ptr codec, int level);
  [[noreturn]] void report();

  j_common_ptr codec_;
  jpeg_error_mgr errors_{};
  std::jmp_buf exit_{};
};

}  // namespace whimbrel::vision
