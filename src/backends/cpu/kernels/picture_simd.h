#pragma once

// Pixels in vectors. Bytes move freely only inside blocks of 128 bits, so each block is loaded from
// a place of its own, and a table picks its bytes. One kernel then serves any number of channels.

#include "backends/cpu/kernels/pictures.h"
#include "backends/cpu/kernels/simd.h"

WHIMBREL_BEGIN_KERNELS

namespace pictures {

inline constexpr hn::Repartition<uint8_t, Floats> bytes;
inline constexpr hn::Repartition<int16_t, Floats> shorts;
inline constexpr hn::Repartition<int32_t, Floats> ints;
using Bytes = hn::Vec<decltype(bytes)>;
using Shorts = hn::Vec<decltype(shorts)>;
using Ints = hn::Vec<decltype(ints)>;

inline constexpr int block_bytes = 16;
inline constexpr int blocks = lanes / 4;

/// Block b comes from `place(b)`.
template <class Place>
HWY_INLINE Bytes load_blocks(const Place& place) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const auto block = [&](int b) HWY_ATTR {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(place(b)));
  };
#if HWY_TARGET <= HWY_AVX3
  // Unlike an insertion, a broadcast under a mask needs no shuffle unit.
  __m512i v = _mm512_castsi128_si512(block(0));
  v = _mm512_mask_broadcast_i32x4(v, 0x00f0, block(1));
  v = _mm512_mask_broadcast_i32x4(v, 0x0f00, block(2));
  return Bytes{_mm512_mask_broadcast_i32x4(v, 0xf000, block(3))};
#else
  return Bytes{_mm256_set_m128i(block(1), block(0))};
#endif
#else
  return hn::LoadU(bytes, place(0));
#endif
}

HWY_INLINE Bytes load_blocks(const uint8_t* from, int64_t stride) {
  return load_blocks([&](int b) { return from + b * stride; });
}

/// Block b goes to `place(b)`, in order, so that a later one may cover the end of an earlier one.
template <class Place>
HWY_INLINE void store_blocks(Bytes v, const Place& place) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const auto put = [&](int b, __m128i block)
                       HWY_ATTR { _mm_storeu_si128(reinterpret_cast<__m128i*>(place(b)), block); };
#if HWY_TARGET <= HWY_AVX3
  put(0, _mm512_castsi512_si128(v.raw));
  put(1, _mm512_extracti32x4_epi32(v.raw, 1));
  put(2, _mm512_extracti32x4_epi32(v.raw, 2));
  put(3, _mm512_extracti32x4_epi32(v.raw, 3));
#else
  put(0, _mm256_castsi256_si128(v.raw));
  put(1, _mm256_extracti128_si256(v.raw, 1));
#endif
#else
  hn::StoreU(v, bytes, reinterpret_cast<uint8_t*>(place(0)));
#endif
}

/// A table for `pick`. Byte i of each block becomes byte `source(i)`, or zero if that is negative.
template <class Source>
HWY_INLINE Bytes table_of(const Source& source) {
  alignas(block_bytes) uint8_t table[block_bytes];
  for (int i = 0; i < block_bytes; ++i) table[i] = source(i) < 0 ? 0x80 : source(i);
  return hn::LoadDup128(bytes, table);
}

template <class Tag, class Vector>
HWY_INLINE hn::Vec<Tag> pick(Tag tag, Vector v, Bytes table) {
  return hn::BitCast(tag, hn::TableLookupBytesOr0(hn::BitCast(bytes, v), table));
}

/// Picks one channel of the first four pixels of a block, as integers.
HWY_INLINE Bytes channel_table(int64_t channel, int64_t channels) {
  return table_of([&](int i) { return i % 4 == 0 ? i / 4 * channels + channel : -1; });
}

/// a[0] * b[0] + a[1] * b[1], a[2] * b[2] + a[3] * b[3], and so on.
HWY_INLINE Ints multiply_pairs(Shorts a, Shorts b) {
#if !HWY_ARCH_X86
  return Ints(vpaddq_s32(vmull_s16(vget_low_s16(a.raw), vget_low_s16(b.raw)),
                         vmull_high_s16(a.raw, b.raw)));
#elif HWY_TARGET <= HWY_AVX3
  return Ints{_mm512_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Ints{_mm256_madd_epi16(a.raw, b.raw)};
#else
  return Ints{_mm_madd_epi16(a.raw, b.raw)};
#endif
}

/// Saturates. Each block gets the four numbers of `a`'s, then those of `b`'s.
HWY_INLINE Shorts pack_blocks(Ints a, Ints b) { return hn::ReorderDemote2To(shorts, a, b); }

void filter_across(const FilterAcross& job);
void filter_down(const FilterDown& job);
void sample(const Samples& samples, int64_t channels, uint8_t* out);

}  // namespace pictures

WHIMBREL_END_KERNELS
