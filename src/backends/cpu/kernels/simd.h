#pragma once

// Highway for the one instruction set that this build of the kernels is for, and the few operations
// that Highway lacks or defines differently between targets.

#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#include <cstring>

#include <hwy/highway.h>

#include "backends/cpu/kernels/kernels.h"

#define WHIMBREL_UNROLL _Pragma("GCC unroll 32")
#define WHIMBREL_BEGIN_KERNELS \
  HWY_BEFORE_NAMESPACE();      \
  namespace whimbrel::cpu::WHIMBREL_ISA {
#define WHIMBREL_END_KERNELS \
  }                          \
  HWY_AFTER_NAMESPACE();

WHIMBREL_BEGIN_KERNELS

static_assert((HWY_TARGET & (WHIMBREL_HIGHWAY_TARGETS)) != 0, "the flags chose another target");

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using V = hn::Vec<Floats>;

inline constexpr Floats floats;
inline constexpr int lanes = hn::MaxLanes(floats);
inline constexpr int registers = HWY_ARCH_X86 && lanes < 16 ? 16 : 32;
/// Whether a part of a vector is loaded and stored as quickly as a whole one.
inline constexpr bool has_masks = lanes == 16;

HWY_INLINE constexpr int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
HWY_INLINE constexpr int64_t most(int64_t a, int64_t b) { return a < b ? b : a; }
HWY_INLINE constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

HWY_INLINE V zero() { return hn::Zero(floats); }
HWY_INLINE V splat(float value) { return hn::Set(floats, value); }
HWY_INLINE V load(const float* from) { return hn::LoadU(floats, from); }
HWY_INLINE void store(V v, float* to) { hn::StoreU(v, floats, to); }

/// The first `count` lanes, for a count from 1 to `lanes`. Memory past them is not touched.
HWY_INLINE V load(const float* from, int64_t count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if (__builtin_constant_p(count) != 0 && count == lanes) return load(from);
  return V{_mm512_maskz_loadu_ps(static_cast<__mmask16>(_bzhi_u32(0xffff, count)), from)};
#else
  if (count == lanes) return load(from);
#if HWY_TARGET == HWY_AVX2
  return V{_mm256_maskload_ps(from, _mm256_castps_si256(hn::FirstN(floats, count).raw))};
#else
  const float part[4] = {from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
  return load(part);
#endif
#endif
}

HWY_INLINE void store(V v, float* to, int64_t count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if (__builtin_constant_p(count) != 0 && count == lanes) return store(v, to);
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>(_bzhi_u32(0xffff, count)), v.raw);
#else
  if (count == lanes) return store(v, to);
  float all[lanes];
  store(v, all);
  // Written so that the compiler does not make a call to memcpy of it.
  WHIMBREL_UNROLL
  for (int i = 0; i < lanes - 1; ++i) {
    if (i < count) to[i] = all[i];
  }
#endif
}

/// Calls `body(position, count)` for each vector of a row. For whole vectors `count` is a constant.
template <int width = lanes, class Body>
HWY_INLINE void for_each_vector(int64_t length, const Body& body) {
  int64_t position = 0;
  for (; position + width <= length; position += width) body(position, width);
  if (position < length) body(position, length - position);
}

// NaN in x comes through at_least and at_most. NaN on either side comes through the other two.
#if HWY_ARCH_X86
HWY_INLINE V at_least(V x, V bound) { return hn::Max(bound, x); }
HWY_INLINE V at_most(V x, V bound) { return hn::Min(bound, x); }
HWY_INLINE V maximum(V a, V b) { return hn::IfThenElse(b == b, at_least(a, b), b); }
HWY_INLINE V minimum(V a, V b) { return hn::IfThenElse(b == b, at_most(a, b), b); }
#else
HWY_INLINE V maximum(V a, V b) { return V(vmaxq_f32(a.raw, b.raw)); }
HWY_INLINE V minimum(V a, V b) { return V(vminq_f32(a.raw, b.raw)); }
HWY_INLINE V at_least(V x, V bound) { return maximum(x, bound); }
HWY_INLINE V at_most(V x, V bound) { return minimum(x, bound); }
#endif

HWY_INLINE V clamp(V x, V low, V high) { return at_most(at_least(x, low), high); }

/// x * 2^n, for whole n from -250 to 250.
HWY_INLINE V times_power_of_two(V x, V n) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return V{_mm512_scalef_ps(x.raw, n.raw)};
#else
  // In two steps, because one float cannot hold every such power.
  const hn::RebindToSigned<Floats> ints;
  const auto power = [&](auto exponent) {
    return hn::BitCast(floats, hn::ShiftLeft<23>(exponent + hn::Set(ints, 127)));
  };
  const auto whole = hn::NearestInt(n);
  const auto half = hn::ShiftRight<1>(whole);
  return x * power(half) * power(whole - half);
#endif
}

/// Bit i is lane i.
HWY_INLINE uint64_t bits_of(hn::Mask<Floats> mask) {
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(floats, mask, bytes);
  uint16_t bits = 0;
  std::memcpy(&bits, bytes, sizeof bits);
  return bits;
}

HWY_INLINE float sum_of_lanes(V v) { return hn::GetLane(hn::SumOfLanes(floats, v)); }

/// Hides where a value came from. Otherwise the compiler works out each address of an unrolled
/// block before the loop around it, and spills them all.
template <class T>
HWY_INLINE void make_opaque(T& value) {
  asm volatile("" : "+r"(value));
}

/// For a vector with several uses. Otherwise the compiler loads it again in each.
HWY_INLINE V load_once(const float* from, int64_t count = lanes) {
  V v = load(from, count);
#if HWY_ARCH_X86
  asm("" : "+v"(v.raw));
#endif
  return v;
}

/// Asks for a line that is about to be written, which another core may hold.
HWY_INLINE void prefetch_for_store(const float* address) { __builtin_prefetch(address, 1); }

/// Asks for a line to be in L2. Any address will do: a prefetch never faults.
HWY_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-no-int-to-ptr)
}

WHIMBREL_END_KERNELS
