#pragma once

// Reading the types of number that elementwise kernels take.

#include "backends/cpu/kernels/simd.h"

WHIMBREL_BEGIN_KERNELS

/// Calls `body(numbers)` with a pointer of the right type.
template <class Body>
HWY_INLINE auto visit_storage(Storage storage, const void* data, const Body& body) {
  switch (storage) {
    case Storage::u8: return body(static_cast<const uint8_t*>(data));
    case Storage::i8: return body(static_cast<const int8_t*>(data));
    case Storage::i16: return body(static_cast<const int16_t*>(data));
    case Storage::i32: return body(static_cast<const int32_t*>(data));
    case Storage::i64: return body(static_cast<const int64_t*>(data));
    default: return body(static_cast<const float*>(data));
  }
}

template <class Number>
HWY_INLINE V load_as_floats(const Number* from) {
  if constexpr (sizeof(Number) == 8) {
    float numbers[lanes];
    for (int i = 0; i < lanes; ++i) numbers[i] = static_cast<float>(from[i]);
    return load(numbers);
  } else {
    const auto numbers = hn::LoadU(hn::Rebind<Number, Floats>(), from);
    if constexpr (hwy::IsFloat<Number>())
      return numbers;
    else if constexpr (sizeof(Number) == 4)
      return hn::ConvertTo(floats, numbers);
    else
      return hn::ConvertTo(floats, hn::PromoteTo(hn::RebindToSigned<Floats>(), numbers));
  }
}

WHIMBREL_END_KERNELS
