#pragma once

// Transcendental functions, to a few units in the last place. Each keeps NaN. The polynomials are
// minimax fits on the ranges given.

#include "backends/cpu/kernels/simd.h"

WHIMBREL_BEGIN_KERNELS

inline constexpr float infinity = __builtin_inff();
inline constexpr float log2_e = 1.44269504F;

/// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
HWY_INLINE V polynomial([[maybe_unused]] V x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0)
    return splat(c0);
  else
    return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
}

/// 2^x for x from -250 to 250.
HWY_INLINE V bounded_exp2(V x) {
  const V n = hn::Round(x);
  // On [-1/2, 1/2].
  const V power = polynomial(x - n, 1.0F, 0.693146978F, 0.240222421F, 0.0555073374F, 0.00967151281F,
                             0.00132647272F);
  return times_power_of_two(power, n);
}

HWY_INLINE V exp2(V x) { return bounded_exp2(clamp(x, splat(-250), splat(250))); }

HWY_INLINE V exp(V x) {
  x = clamp(x, splat(-170), splat(170));
  const V n = hn::Round(x * splat(log2_e));
  // ln 2 in two parts, of which the first multiplies exactly.
  const V rest = hn::MulAdd(n, splat(2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), x));
  // On [-ln 2 / 2, ln 2 / 2].
  const V power = polynomial(rest, 1.0F, 0.999999707F, 0.499991493F, 0.166676365F, 0.0418979651F,
                             0.00829030823F);
  return times_power_of_two(power, n);
}

HWY_INLINE V log(V x) {
  // x = m 2^e with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m - 1) / (m + 1)).
  const hn::RebindToSigned<Floats> ints;
  const auto bits = hn::BitCast(ints, x);
  const auto e = hn::ShiftRight<23>(bits - hn::BitCast(ints, splat(0.707106781F)));
  const V m = hn::BitCast(floats, bits - hn::ShiftLeft<23>(e));
  const V s = (m - splat(1)) / (m + splat(1));
  const V series = s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  V result = hn::MulAdd(hn::ConvertTo(floats, e), splat(0.693147181F), series);
  result = hn::IfThenElse(x < splat(infinity), result, x);
  result = hn::IfThenElse(x == zero(), splat(-infinity), result);
  return hn::IfThenElse(x < zero(), splat(__builtin_nanf("")), result);
}

// The quotient makes up for what the sum rounds away.
HWY_INLINE V log1p(V x) {
  const V sum = splat(1) + x;
  const auto is_itself = hn::Or(sum == splat(1), x == splat(infinity));
  return hn::IfThenElse(is_itself, x, log(sum) * (x / (sum - splat(1))));
}

HWY_INLINE V atan(V x) {
  const V size = hn::Abs(x);
  const auto is_steep = size > splat(1);
  const V t = hn::IfThenElse(is_steep, splat(1) / size, size);
  // On [0, 1].
  const V angle =
      t * polynomial(t * t, 1.0F, -0.333331453F, 0.199935509F, -0.142088994F, 0.106562639F,
                     -0.07528964F, 0.0429096138F, -0.0161657367F, 0.0028662257F);
  return hn::CopySignToAbs(hn::IfThenElse(is_steep, splat(1.57079633F) - angle, angle), x);
}

/// 1 + e^-x, the denominator of a sigmoid.
HWY_INLINE V logistic_divisor(V x) { return splat(1) + exp2(x * splat(-log2_e)); }

HWY_INLINE V tanh(V x) {
  const V size = hn::Abs(x);
  // On [0, 0.55], where the other form would cancel.
  const V near_zero = x * polynomial(x * x, 0.999999968F, -0.333327951F, 0.133188781F,
                                     -0.0525893717F, 0.0163155186F);
  const V far = splat(2) / logistic_divisor(size + size) - splat(1);
  return hn::IfThenElse(size < splat(0.55F), near_zero, hn::CopySignToAbs(far, x));
}

/// The mass of a standard normal distribution above x >= 0, within 2e-7.
HWY_INLINE V normal_tail(V x) {
  // Its logarithm, on [0, 6]. Beyond that the mass is below 1e-9.
  const V logarithm = polynomial(x, -1.0F, -1.15112768F, -0.459001828F, -0.0531052159F,
                                 0.00788567543F, -0.000711012428F, 2.65734453e-05F);
  return hn::IfThenZeroElse(x > splat(6), bounded_exp2(logarithm));
}

HWY_INLINE V erf(V x) {
  const V size = hn::Abs(x);
  // On [0, 0.9].
  const V near_zero = x * polynomial(x * x, 1.12837915F, -0.376125233F, 0.11282141F, -0.0267789133F,
                                     0.00501196813F, -0.000609038329F);
  const V far = hn::NegMulAdd(splat(2), normal_tail(size * splat(1.41421356F)), splat(1));
  return hn::IfThenElse(size < splat(0.9F), near_zero, hn::CopySignToAbs(far, x));
}

HWY_INLINE V gelu(V x) {
  const V tail = normal_tail(hn::Abs(x));
  return x * hn::IfThenElse(x < zero(), tail, splat(1) - tail);
}

// (1 + tanh u) / 2 is the sigmoid of 2u.
HWY_INLINE V gelu_tanh(V x) {
  return x / logistic_divisor(x * polynomial(x * x, 1.59576912F, 0.0713548163F));
}

HWY_INLINE V hard_swish(V x) {
  return x * clamp(hn::MulAdd(x, splat(1.0F / 6), splat(0.5F)), zero(), splat(1));
}

WHIMBREL_END_KERNELS
