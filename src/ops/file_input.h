#pragma once
// What the decoders of pictures, sound and text ask of their input.

#include <string_view>

#include "core/check.h"
#include "core/text.h"
#include "whimbrel/type.h"

namespace whimbrel {

inline void require_file(const Type& type) {
  require(type.is_tensor() && type.dtype == DType::u8 && type.rank() == 1,
          "expected the bytes of one file, u8[n], but found {}", type);
}

/// For a file that is of none of the `expected` formats.
[[noreturn]] inline void refuse_foreign(std::string_view file, std::string_view expected) {
  require(!file.empty(), "expected {}, but the file is empty", expected);
  const auto show = [](char c) { return c >= ' ' && c <= '~' ? c : '.'; };
  fail("expected {}, but the file begins with \"{}\"", expected,
       join(file.substr(0, 12), "", show));
}

}  // namespace whimbrel
