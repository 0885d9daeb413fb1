#pragma once

#include <algorithm>
#include <cstdint>

#include "whimbrel/dtype.h"

namespace whimbrel {

struct IntegerRange {
  int64_t min;
  int64_t max;

  /// For types of up to 32 bits; wider ones are cut off at 62. `bits`, unless 0, narrows the type.
  static IntegerRange of(DType dtype, int64_t bits = 0) {
    if (bits == 0) bits = std::min<int64_t>(static_cast<int64_t>(size_of(dtype)) * 8, 62);
    const int64_t count = int64_t{1} << bits;
    return is_unsigned(dtype) ? IntegerRange{0, count - 1}
                              : IntegerRange{-count / 2, count / 2 - 1};
  }

  int64_t count() const { return max - min + 1; }
  int64_t clamp(int64_t number) const { return std::clamp(number, min, max); }
  bool contains(int64_t number) const { return number >= min && number <= max; }
  IntegerRange narrowed(int64_t low, int64_t high) const { return {clamp(low), clamp(high)}; }
};

constexpr bool is_byte(DType dtype) { return dtype == DType::i8 || dtype == DType::u8; }

}  // namespace whimbrel
