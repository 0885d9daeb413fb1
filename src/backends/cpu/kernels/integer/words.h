#pragma once

// Vectors of bytes and of 32-bit words, with the instructions that Highway lacks.

#include "backends/cpu/kernels/integer/integer_kernels.h"
#include "backends/cpu/kernels/simd.h"

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define WHIMBREL_X86(name) _mm512_##name
#elif HWY_TARGET == HWY_AVX2
#define WHIMBREL_X86(name) _mm256_##name
#elif HWY_ARCH_X86
#define WHIMBREL_X86(name) _mm_##name
#endif

WHIMBREL_BEGIN_KERNELS

using Words = hn::RebindToSigned<Floats>;
using Shorts = hn::Repartition<int16_t, Floats>;
using Bytes = hn::Repartition<uint8_t, Floats>;
using W = hn::Vec<Words>;
using B = hn::Vec<Bytes>;

inline constexpr Words words;
inline constexpr Shorts shorts;
inline constexpr Bytes bytes;
inline constexpr int byte_lanes = 4 * lanes;

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
inline constexpr int numbers_per_word = 4;
#else
inline constexpr int numbers_per_word = 2;
#endif
inline constexpr bool signed_data = numbers_per_word == 2 || !HWY_ARCH_X86;
/// A word whose numbers are all 1.
inline constexpr int32_t word_of_ones = numbers_per_word == 4 ? 0x01010101 : 0x00010001;

HWY_INLINE W load(const int32_t* from) { return hn::LoadU(words, from); }
HWY_INLINE void store(W v, int32_t* to) { hn::StoreU(v, words, to); }

/// The first `count` bytes, and then zeros. Memory past them is not touched, here and below.
HWY_INLINE B load(const uint8_t* from, int64_t count) {
  if (count >= byte_lanes) return hn::LoadU(bytes, from);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return B{_mm512_maskz_loadu_epi8(_bzhi_u64(~uint64_t{0}, count), from)};
#else
  uint8_t part[byte_lanes] = {};
  std::memcpy(part, from, count);
  return hn::LoadU(bytes, part);
#endif
}

/// For a whole vector of bytes, or a half or a quarter of one.
template <class Tag>
HWY_INLINE void store(Tag tag, hn::Vec<Tag> v, uint8_t* to, int64_t count) {
  constexpr int size = hn::MaxLanes(Tag());
  if (count >= size) return hn::StoreU(v, tag, to);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  hn::BlendedStore(v, hn::FirstN(tag, count), tag, to);
#else
  uint8_t all[size];
  hn::StoreU(v, tag, all);
  std::memcpy(to, all, count);
#endif
}

/// `v` holds `parts` rows, of which the first `rows` exist.
template <int parts, class Tag>
HWY_INLINE void store_rows(Tag tag, hn::Vec<Tag> v, int rows, uint8_t* to, int64_t stride,
                           int64_t width) {
  if constexpr (parts == 1) {
    store(tag, v, to, width);
  } else {
    constexpr int half = parts / 2;
    const hn::Half<Tag> narrow;
    store_rows<half>(narrow, hn::LowerHalf(narrow, v), rows, to, stride, width);
    if (rows <= half) return;
    store_rows<half>(narrow, hn::UpperHalf(narrow, v), rows - half, to + half * stride, stride,
                     width);
  }
}

/// Weights as `dot` wants them.
HWY_INLINE W load_weights(const int32_t* from) {
#if HWY_ARCH_X86 || defined(__ARM_FEATURE_DOTPROD)
  return load(from);
#else
  const int16x4x2_t firsts_and_seconds = vld2_s16(reinterpret_cast<const int16_t*>(from));
  return W(
      vreinterpretq_s32_s16(vcombine_s16(firsts_and_seconds.val[0], firsts_and_seconds.val[1])));
#endif
}

/// Adds to each lane of `sum` the dot product of that word of the data and of the weights.
/// `is_broadcast` promises that all words of the data are equal.
template <bool is_broadcast = false>
HWY_INLINE W dot(W data, W weights, W sum) {
#if defined(__AVX512VNNI__)
  // GCC copies each sum to another register and back around the intrinsic.
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(data.raw), "vm"(weights.raw));
  return sum;
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(data.raw), "xm"(weights.raw));
  return sum;
#elif HWY_ARCH_X86
  return sum + W{WHIMBREL_X86(madd_epi16)(data.raw, weights.raw)};
#elif defined(__ARM_FEATURE_DOTPROD)
  return W(vdotq_s32(sum.raw, vreinterpretq_s8_s32(data.raw), vreinterpretq_s8_s32(weights.raw)));
#else
  const int16x8_t x = vreinterpretq_s16_s32(data.raw);
  const int16x8_t w = vreinterpretq_s16_s32(weights.raw);
  if (is_broadcast)
    return W(vmlal_high_laneq_s16(vmlal_laneq_s16(sum.raw, vget_low_s16(w), x, 0), w, x, 1));
  const int32x4_t firsts = vmlal_s16(sum.raw, vget_low_s16(w), vmovn_s32(data.raw));
  return W(vmlal_s16(firsts, vget_high_s16(w), vshrn_n_s32(data.raw, 16)));
#endif
}

/// Ties go to the even neighbour. The number must fit.
HWY_INLINE W nearest_integer(V x) {
#if HWY_ARCH_X86
  return W{WHIMBREL_X86(cvtps_epi32)(x.raw)};
#else
  return W(vcvtnq_s32_f32(x.raw));
#endif
}

// x86 widens and narrows within blocks of 16 bytes. One permutation of words makes up for that.
template <bool before_widening>
HWY_INLINE B across_blocks(B v) {
  constexpr int blocks = lanes / 4;
  if constexpr (blocks == 1) return v;
  int32_t order[lanes];
  WHIMBREL_UNROLL
  for (int i = 0; i < lanes; ++i)
    order[i] = before_widening ? i % 4 * blocks + i / 4 : i % blocks * 4 + i / blocks;
  return hn::BitCast(
      bytes, hn::TableLookupLanes(hn::BitCast(words, v), hn::IndicesFromVec(words, load(order))));
}

/// Makes words of one byte from each of four vectors, block by block.
HWY_INLINE void zip(B a, B b, B c, B d, W (&out)[4]) {
  const auto low = [](auto tag, auto x, auto y) HWY_ATTR {
    return hn::InterleaveLower(tag, hn::BitCast(tag, x), hn::BitCast(tag, y));
  };
  const auto high = [](auto tag, auto x, auto y) HWY_ATTR {
    return hn::InterleaveUpper(tag, hn::BitCast(tag, x), hn::BitCast(tag, y));
  };
  out[0] = hn::BitCast(words, low(shorts, low(bytes, a, b), low(bytes, c, d)));
  out[1] = hn::BitCast(words, high(shorts, low(bytes, a, b), low(bytes, c, d)));
  out[2] = hn::BitCast(words, low(shorts, high(bytes, a, b), high(bytes, c, d)));
  out[3] = hn::BitCast(words, high(shorts, high(bytes, a, b), high(bytes, c, d)));
}

/// A Narrowing in registers.
struct Narrower {
  HWY_INLINE explicit Narrower(const Narrowing& how)
      : zero_point(hn::Set(shorts, how.zero_point)),
        low(hn::Set(bytes, how.low)),
        high(hn::Set(bytes, how.high)),
        flip(hn::Set(bytes, how.flip)) {}

  /// The inverse of `zip`'s order.
  HWY_INLINE B in_blocks(W a, W b, W c, W d) const {
#if HWY_ARCH_X86
    const auto pair = [&](W x, W y) HWY_ATTR {
      return WHIMBREL_X86(adds_epi16)(WHIMBREL_X86(packs_epi32)(x.raw, y.raw), zero_point.raw);
    };
    const B all{WHIMBREL_X86(packus_epi16)(pair(a, b), pair(c, d))};
#else
    const auto pair = [&](W x, W y) HWY_ATTR {
      return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(x.raw), y.raw), zero_point.raw);
    };
    const B all(vqmovun_high_s16(vqmovun_s16(pair(a, b)), pair(c, d)));
#endif
    return hn::Min(hn::Max(all, low), high) ^ flip;
  }

  HWY_INLINE B operator()(W a, W b, W c, W d) const {
    return across_blocks<false>(in_blocks(a, b, c, d));
  }

  hn::Vec<Shorts> zero_point;
  B low, high, flip;
};

HWY_INLINE W scaled(W sum, V scale) { return nearest_integer(hn::ConvertTo(floats, sum) * scale); }

/// Makes word i of `out` from byte i of each line, flipped. A null line is all `fill`, which is
/// flipped too. It writes whole vectors.
HWY_INLINE void interleave(const uint8_t* const (&lines)[numbers_per_word], int64_t length,
                           uint8_t flip, uint8_t fill, int32_t* out) {
  for_each_vector<byte_lanes>(length, [&](int64_t at, int64_t count) HWY_ATTR {
    B parts[4];
    WHIMBREL_UNROLL
    for (int i = 0; i < numbers_per_word; ++i) {
      const B part = lines[i] == nullptr
                         ? hn::Set(bytes, fill ^ flip)
                         : across_blocks<true>(load(lines[i] + at, count)) ^ hn::Set(bytes, flip);
      parts[i * 4 / numbers_per_word] = part;
      if constexpr (numbers_per_word == 2) {
        const hn::RebindToSigned<Bytes> small;
        parts[2 * i + 1] = hn::BitCast(bytes, hn::BroadcastSignBit(hn::BitCast(small, part)));
      }
    }
    W zipped[4];
    zip(parts[0], parts[1], parts[2], parts[3], zipped);
    WHIMBREL_UNROLL
    for (int v = 0; v < 4; ++v) {
      if (v * lanes < count) store(zipped[v], out + at + v * lanes);
    }
  });
}

void convert(const uint8_t* in, int64_t count, uint8_t flip, void* out);
void pack(const uint8_t* b, int64_t depth, int64_t columns, uint8_t flip, int32_t* packed);
void sum_columns(const int32_t* packed, int64_t depth, int64_t columns, int32_t* sums);
void gemm(const IntegerGemm& gemm, Interval rows, Interval columns);
void winograd_weights(const int32_t* taps, int64_t size, int32_t* points);
void winograd_input(const IntegerWinograd& job, Interval tiles, Planes planes);
void winograd_output(const IntegerWinograd& job, Interval tiles, Interval columns, Planes planes);
void depthwise(const IntegerDepthwise& job, Interval lines, int32_t* scratch);
void max_pool(const Window2D& window, uint8_t flip, const uint8_t* in, uint8_t* out,
              Interval lines);
void add(const ByteSum& sum, const uint8_t* a, const uint8_t* b, int64_t count, uint8_t* out);
void look_up(const uint8_t* table, uint8_t flip, const uint8_t* in, int64_t count, uint8_t* out);
void blend_from_bytes(const Blend& blend, Interval outputs, uint8_t flip, const uint8_t* in,
                      int32_t* out);
void blend_to_bytes(const Blend& blend, Interval outputs, uint8_t flip, const int32_t* in,
                    uint8_t* out);
Bounds find_bounds(const float* in, int64_t count, const Equalization* equalization);
void quantize(const float* in, int64_t count, float scale, int16_t zero_point, uint8_t* out);
void cell(const IntegerCell& cell, const IntegerCellStep& step);

WHIMBREL_END_KERNELS
