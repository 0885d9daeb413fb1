#pragma once

// Reading and writing the types of number that elementwise kernels take.

#include "backends/cpu/kernels/simd.h"

WHIMBREL_BEGIN_KERNELS

/// Calls `body(numbers)` with a pointer of the right type.
template <class Body>
HWY_INLINE auto visit_whole_storage(Storage storage, const void* data, const Body& body) {
  switch (storage) {
    case Storage::u8: return body(static_cast<const uint8_t*>(data));
    case Storage::i8: return body(static_cast<const int8_t*>(data));
    case Storage::i16: return body(static_cast<const int16_t*>(data));
    case Storage::i32: return body(static_cast<const int32_t*>(data));
    default: return body(static_cast<const int64_t*>(data));
  }
}

template <class Body>
HWY_INLINE auto visit_storage(Storage storage, const void* data, const Body& body) {
  if (storage == Storage::f32) return body(static_cast<const float*>(data));
  if (storage == Storage::f16) return body(static_cast<const hwy::float16_t*>(data));
  if (storage == Storage::f64) return body(static_cast<const double*>(data));
  return visit_whole_storage(storage, data, body);
}

// Where the CPU cannot convert f16, Highway neither rounds it nor keeps its infinities.
#if HWY_TARGET == HWY_SSE4
inline constexpr int32_t half_rebias = (127 - 15) << 23;

HWY_INLINE V load_as_floats(const hwy::float16_t* from) {
  const hn::RebindToSigned<Floats> ints;
  const auto bits = hn::PromoteTo(
      ints, hn::LoadU(hn::Rebind<uint16_t, Floats>(), reinterpret_cast<const uint16_t*>(from)));
  const auto size = bits & hn::Set(ints, 0x7fff);
  const auto rebias = hn::IfThenElse(size < hn::Set(ints, 0x7c00), hn::Set(ints, half_rebias),
                                     hn::Set(ints, 2 * half_rebias));
  const V x = hn::IfThenElse(hn::RebindMask(floats, size < hn::Set(ints, 0x400)),
                             hn::ConvertTo(floats, size) * splat(0x1p-24F),
                             hn::BitCast(floats, hn::ShiftLeft<13>(size) + rebias));
  return hn::CopySignToAbs(x, hn::BitCast(floats, hn::ShiftLeft<16>(bits)));
}

HWY_INLINE void store_as(V x, hwy::float16_t* to) {
  const hn::RebindToSigned<Floats> ints;
  const hn::Rebind<uint16_t, Floats> halves;
  const auto size = hn::BitCast(ints, hn::Abs(x));
  const auto is_odd = hn::ShiftRight<13>(size) & hn::Set(ints, 1);
  auto bits = hn::Min(hn::ShiftRight<13>(size + is_odd + hn::Set(ints, 0xfff - half_rebias)),
                      hn::Set(ints, 0x7c00));
  bits = hn::IfThenElse(hn::RebindMask(ints, hn::Abs(x) < splat(0x1p-14F)),
                        hn::NearestInt(hn::Abs(x) * splat(0x1p24F)), bits);
  bits = hn::IfThenElse(hn::RebindMask(ints, x == x), bits, hn::Set(ints, 0x7e00));
  bits = bits | (hn::ShiftRight<16>(hn::BitCast(ints, x)) & hn::Set(ints, 0x8000));
  hn::StoreU(hn::DemoteTo(halves, bits), halves, reinterpret_cast<uint16_t*>(to));
}
#else
HWY_INLINE V load_as_floats(const hwy::float16_t* from) {
  return hn::PromoteTo(floats, hn::LoadU(hn::Rebind<hwy::float16_t, Floats>(), from));
}

HWY_INLINE void store_as(V x, hwy::float16_t* to) {
  const hn::Rebind<hwy::float16_t, Floats> halves;
  hn::StoreU(hn::DemoteTo(halves, x), halves, to);
}
#endif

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

template <class Number>
HWY_INLINE float as_float(Number number) {
  if constexpr (hwy::IsSame<Number, hwy::float16_t>()) {
    const Number padded[lanes] = {number};
    return hn::GetLane(load_as_floats(padded));
  } else {
    return static_cast<float>(number);
  }
}

HWY_INLINE V saturate(V x, V low, V high) {
  return hn::IfThenElseZero(x == x, clamp(x, low, high));
}

HWY_INLINE void store_as(V x, float* to) { store(x, to); }

HWY_INLINE void store_as(V x, double* to) {
  const hn::Repartition<double, Floats> doubles;
  const hn::Half<Floats> half;
  hn::StoreU(hn::PromoteTo(doubles, hn::LowerHalf(half, x)), doubles, to);
  hn::StoreU(hn::PromoteTo(doubles, hn::UpperHalf(half, x)), doubles, to + lanes / 2);
}

/// Integers are truncated and saturated, and NaN becomes 0.
HWY_INLINE void store_as(V x, int64_t* to) {
  const hn::RebindToSigned<Floats> ints;
  if (hn::AllTrue(floats, hn::Abs(x) < splat(0x1p31F))) {
    const hn::Repartition<int64_t, Floats> longs;
    const hn::Half<decltype(ints)> half;
    const auto whole = hn::ConvertTo(ints, x);
    hn::StoreU(hn::PromoteTo(longs, hn::LowerHalf(half, whole)), longs, to);
    return hn::StoreU(hn::PromoteTo(longs, hn::UpperHalf(half, whole)), longs, to + lanes / 2);
  }
  float all[lanes];
  store(saturate(x, splat(-0x1p63F), splat(0x1p63F)), all);
  for (int i = 0; i < lanes; ++i)
    to[i] = all[i] < 0x1p63F ? static_cast<int64_t>(all[i]) : INT64_MAX;
}

template <class Whole>
HWY_INLINE void store_as(V x, Whole* to) {
  const hn::RebindToSigned<Floats> ints;
  if constexpr (sizeof(Whole) == 4) {
    hn::StoreU(hn::ConvertTo(ints, hn::IfThenElseZero(x == x, x)), ints, to);
  } else {
    x = saturate(x, splat(hwy::LimitsMin<Whole>()), splat(hwy::LimitsMax<Whole>()));
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // Highway would guard against overflow again, and narrow with shuffles.
    const __m512i bits = _mm512_maskz_cvttps_epi32(0xffff, x.raw);
    if constexpr (sizeof(Whole) == 1)
      _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_maskz_cvtepi32_epi8(0xffff, bits));
    else
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                          _mm512_maskz_cvtepi32_epi16(0xffff, bits));
#else
    const hn::Rebind<hwy::MakeUnsigned<Whole>, Floats> narrow;
    const auto bits = hn::BitCast(hn::RebindToUnsigned<Floats>(), hn::ConvertTo(ints, x));
    hn::StoreU(hn::TruncateTo(narrow, bits), narrow,
               reinterpret_cast<hwy::MakeUnsigned<Whole>*>(to));
#endif
  }
}

WHIMBREL_END_KERNELS
