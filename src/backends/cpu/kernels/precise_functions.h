#pragma once

// Functions whose results users expect to be exact where they can be, such as 10^2 and cos 0. They
// work in f64 and round once. The C library takes a vector with an unusual argument.

#include <cmath>

#include "backends/cpu/kernels/functions.h"

WHIMBREL_BEGIN_KERNELS

inline constexpr hn::Repartition<double, Floats> doubles;
inline constexpr hn::Half<Floats> half_of_floats;
using Doubles = hn::Vec<decltype(doubles)>;

HWY_INLINE Doubles wide(double value) { return hn::Set(doubles, value); }
HWY_INLINE Doubles wide_half(V x, int which) {
  return hn::PromoteTo(
      doubles, which == 0 ? hn::LowerHalf(half_of_floats, x) : hn::UpperHalf(half_of_floats, x));
}
HWY_INLINE V joined(const Doubles (&halves)[2]) {
  return hn::Combine(floats, hn::DemoteTo(half_of_floats, halves[1]),
                     hn::DemoteTo(half_of_floats, halves[0]));
}

/// The sum of `coefficient(i)` x^i, for i below `terms`.
template <int terms, class Coefficient>
HWY_INLINE Doubles series(Doubles x, const Coefficient& coefficient) {
  Doubles sum = wide(coefficient(terms - 1));
  WHIMBREL_UNROLL
  for (int i = terms - 2; i >= 0; --i) sum = hn::MulAdd(sum, x, wide(coefficient(i)));
  return sum;
}

inline constexpr double factorials[] = {
    1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880, 3628800, 39916800, 479001600, 6227020800};

template <class Function>
HWY_NOINLINE V lane_by_lane(V a, V b, const Function& function) {
  float left[lanes];
  float right[lanes];
  store(a, left);
  store(b, right);
  for (int i = 0; i < lanes; ++i) left[i] = function(left[i], right[i]);
  return load(left);
}

HWY_INLINE V power(V x, V y) {
  constexpr double ln_2 = 0.6931471805599453;
  const hn::RebindToSigned<Floats> ints;
  const auto bits = hn::BitCast(ints, x);
  const auto is_zero = hn::And(hn::RebindMask(floats, bits == hn::Zero(ints)), y >= zero());
  const auto is_usual = hn::Or(is_zero, hn::And(x >= splat(0x1p-126F), x < splat(infinity)));
  if (!hn::AllTrue(floats, hn::And(is_usual, hn::Abs(y) < splat(infinity))))
    return lane_by_lane(x, y, [](float a, float b) { return powf(a, b); });

  // As in `log`.
  const auto e = hn::ShiftRight<23>(bits - hn::BitCast(ints, splat(0.707106781F)));
  const V mantissa = hn::BitCast(floats, bits - hn::ShiftLeft<23>(e));
  Doubles wholes[2];
  Doubles rests[2];
  WHIMBREL_UNROLL
  for (int half = 0; half < 2; ++half) {
    const Doubles m = wide_half(mantissa, half);
    const Doubles s = (m - wide(1)) / (m + wide(1));
    const Doubles log2_x =
        hn::MulAdd(s, series<7>(s * s, [](int i) { return 2 / ln_2 / (2 * i + 1); }),
                   wide_half(hn::ConvertTo(floats, e), half));
    const Doubles t = hn::Min(hn::Max(log2_x * wide_half(y, half), wide(-250)), wide(250));
    wholes[half] = hn::Round(t);
    rests[half] =
        series<10>((t - wholes[half]) * wide(ln_2), [](int i) { return 1 / factorials[i]; });
  }
  return hn::IfThenZeroElse(hn::And(is_zero, y > zero()),
                            times_power_of_two(joined(rests), joined(wholes)));
}

/// sin(x + pi * shift)
HWY_INLINE V shifted_sine(V x, double shift) {
  constexpr double pi = 3.141592653589793;
  Doubles results[2];
  WHIMBREL_UNROLL
  for (int half = 0; half < 2; ++half) {
    const Doubles half_turns = hn::MulAdd(wide_half(x, half), wide(1 / pi), wide(shift));
    const Doubles n = hn::Round(half_turns);
    const auto is_even = hn::Floor(n * wide(0.5)) == n * wide(0.5);
    const Doubles angle = (half_turns - n) * hn::IfThenElse(is_even, wide(pi), wide(-pi));
    results[half] =
        angle * series<7>(hn::Neg(angle * angle), [](int i) { return 1 / factorials[2 * i + 1]; });
  }
  return joined(results);
}

HWY_INLINE bool are_small_angles(V x) { return hn::AllTrue(floats, hn::Abs(x) < splat(1e6F)); }

HWY_INLINE V sin(V x) {
  if (are_small_angles(x)) return hn::IfThenElse(x == zero(), x, shifted_sine(x, 0));
  return lane_by_lane(x, x, [](float a, float) { return sinf(a); });
}

HWY_INLINE V cos(V x) {
  if (are_small_angles(x)) return shifted_sine(x, 0.5);
  return lane_by_lane(x, x, [](float a, float) { return cosf(a); });
}

WHIMBREL_END_KERNELS
