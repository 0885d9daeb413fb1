#pragma once

#include <bit>
#include <cstdint>

#include "whimbrel/dtype.h"

namespace whimbrel {

/// Exact, even where denormals count as zero.
[[gnu::always_inline]] inline float to_float(Float16 half) {
  constexpr uint32_t rebias = (127 - 15) << 23;
  const uint32_t size = half.bits & 0x7fffU;
  const uint32_t bits = size < 0x400 ? std::bit_cast<uint32_t>(static_cast<float>(size) * 0x1p-24F)
                                     : (size << 13) + (size < 0x7c00 ? rebias : 2 * rebias);
  return std::bit_cast<float>(bits | (half.bits & 0x8000U) << 16);
}

[[gnu::always_inline]] inline float to_float(BFloat16 half) {
  return std::bit_cast<float>(uint32_t{half.bits} << 16);
}

}  // namespace whimbrel
