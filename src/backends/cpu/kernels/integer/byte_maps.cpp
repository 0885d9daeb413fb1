// Kernels that make each byte from one or a few others.

#include "backends/cpu/kernels/integer/words.h"
#include "backends/cpu/kernels/patches.h"

WHIMBREL_BEGIN_KERNELS
namespace {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

// Permutations reach 64 entries of 16 bits, each of which holds two of the table's.
HWY_INLINE B entries(const uint8_t* table, B index) {
  const auto by_low_byte = [&](__m512i position) HWY_ATTR {
    const auto half = [&](int first) HWY_ATTR {
      return _mm512_permutex2var_epi16(_mm512_loadu_si512(table + first),
                                       _mm512_srli_epi16(position, 1),
                                       _mm512_loadu_si512(table + first + 64));
    };
    const __m512i pair = _mm512_mask_blend_epi16(
        _mm512_test_epi16_mask(position, _mm512_set1_epi16(128)), half(0), half(128));
    return _mm512_mask_srli_epi16(pair, _mm512_test_epi16_mask(position, _mm512_set1_epi16(1)),
                                  pair, 8);
  };
  const __m512i odd = _mm512_slli_epi16(by_low_byte(_mm512_srli_epi16(index.raw, 8)), 8);
  return B{_mm512_mask_blend_epi8(0xAAAAAAAAAAAAAAAA, by_low_byte(index.raw), odd)};
}

#elif HWY_ARCH_X86

// A shuffle reaches 16 entries, and gives 0 where the index has its top bit set.
HWY_INLINE B entries(const uint8_t* table, B index) {
  B result = hn::Zero(bytes);
  for (int first = 0; first < 256; first += 16, index = index - hn::Set(bytes, 16)) {
    result = result | hn::TableLookupBytesOr0(hn::LoadDup128(bytes, table + first),
                                              hn::SaturatedAdd(index, hn::Set(bytes, 0x70)));
  }
  return result;
}

#else

HWY_INLINE B entries(const uint8_t* table, B index) {
  uint8x16_t result = vdupq_n_u8(0);
  for (int first = 0; first < 256; first += 64, index = index - hn::Set(bytes, 64))
    result = vqtbx4q_u8(result, vld1q_u8_x4(table + first), index.raw);
  return B(result);
}

#endif

}  // namespace

void convert(const uint8_t* in, int64_t count, uint8_t flip, void* out) {
  auto* to = static_cast<uint8_t*>(out);
  for_each_vector<byte_lanes>(count, [&](int64_t at, int64_t left) HWY_ATTR {
    const B x = load(in + at, left) ^ hn::Set(bytes, flip);
    if constexpr (numbers_per_word == 4) return store(bytes, x, to + at, left);
    const hn::Rebind<int8_t, Shorts> half;
    const auto small = hn::BitCast(hn::RebindToSigned<Bytes>(), x);
    store(bytes, hn::BitCast(bytes, hn::PromoteTo(shorts, hn::LowerHalf(half, small))), to + 2 * at,
          2 * left);
    if (2 * left <= byte_lanes) return;
    store(bytes, hn::BitCast(bytes, hn::PromoteTo(shorts, hn::UpperHalf(half, small))),
          to + 2 * at + byte_lanes, 2 * left - byte_lanes);
  });
}

void max_pool(const Window2D& window, uint8_t flip, const uint8_t* in, uint8_t* out,
              Interval lines) {
  const B flips = hn::Set(bytes, flip);
  for_each_patch(window, false, lines, [&](const Patch& patch, int64_t offset) HWY_ATTR {
    for (int64_t i = 0; i < patch.pixels; ++i, offset += window.channels) {
      for_each_vector<byte_lanes>(window.channels, [&](int64_t at, int64_t count) HWY_ATTR {
        B best = hn::Zero(bytes);
        for (int64_t row = 0; row < patch.rows; ++row) {
          const uint8_t* pixel =
              in + (patch.first + i * patch.pixel_stride + row * patch.row_stride + at);
          for (int64_t column = 0; column < patch.columns; ++column, pixel += patch.column_stride)
            best = hn::Max(best, load(pixel, count) ^ flips);
        }
        store(bytes, best ^ flips, out + offset + at, count);
      });
    }
  });
}

void add(const ByteSum& sum, const uint8_t* a, const uint8_t* b, int64_t count, uint8_t* out) {
  const ByteSum job = sum;
  const Narrower narrow(job.narrowing);
  const uint8_t* const operands[2] = {a, b};
  for_each_vector<byte_lanes>(count, [&](int64_t at, int64_t left) HWY_ATTR {
    W terms[2][4];
    WHIMBREL_UNROLL
    for (int i = 0; i < 2; ++i) {
      const B x = job.repeats[i] ? hn::Set(bytes, *operands[i]) : load(operands[i] + at, left);
      const B none = hn::Zero(bytes);
      zip(x ^ hn::Set(bytes, job.flips[i]), none, none, none, terms[i]);
    }
    const auto total = [&](int v) HWY_ATTR {
      return (terms[0][v] * hn::Set(words, job.multipliers[0]) +
              terms[1][v] * hn::Set(words, job.multipliers[1]) + hn::Set(words, job.offset)) >>
             hn::Set(words, job.shift);
    };
    store(bytes, narrow.in_blocks(total(0), total(1), total(2), total(3)), out + at, left);
  });
}

void look_up(const uint8_t* table, uint8_t flip, const uint8_t* in, int64_t count, uint8_t* out) {
  for_each_vector<byte_lanes>(count, [&](int64_t at, int64_t left) HWY_ATTR {
    store(bytes, entries(table, load(in + at, left) ^ hn::Set(bytes, flip)), out + at, left);
  });
}

Bounds find_bounds(const float* in, int64_t count, const Equalization* equalization) {
  const Equalization job = equalization != nullptr ? *equalization : Equalization{};
  V low = zero();
  V high = zero();
  auto are_numbers = low == high;
  for_each_vector(count, [&](int64_t at, int64_t size) HWY_ATTR {
    V x = load(in + at, size);
    if (job.out != nullptr) {
      x = (x - load(job.offsets + at, size)) * load(job.factors + at, size);
      store(x, job.out + at, size);
    }
    low = hn::Min(low, x);
    high = hn::Max(high, x);
    are_numbers = hn::And(are_numbers, x == x);
  });
  if (!hn::AllTrue(floats, are_numbers)) return {__builtin_nanf(""), __builtin_nanf("")};
  return {hn::GetLane(hn::MinOfLanes(floats, low)), hn::GetLane(hn::MaxOfLanes(floats, high))};
}

void quantize(const float* in, int64_t count, float scale, int16_t zero_point, uint8_t* out) {
  const Narrower narrow({.zero_point = zero_point});
  for_each_vector<byte_lanes>(count, [&](int64_t at, int64_t left) HWY_ATTR {
    const auto steps = [&](int v) HWY_ATTR {
      if (v * lanes >= left) return hn::Zero(words);
      const V x = load(in + at + v * lanes, least(left - v * lanes, lanes)) / splat(scale);
      return nearest_integer(hn::IfThenElseZero(x == x, clamp(x, splat(-256), splat(256))));
    };
    store(bytes, narrow(steps(0), steps(1), steps(2), steps(3)), out + at, left);
  });
}

WHIMBREL_END_KERNELS
