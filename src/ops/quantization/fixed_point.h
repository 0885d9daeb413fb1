#pragma once

// Scaling integers by a real number in integer arithmetic, as LiteRT's reference kernels do.

#include <algorithm>
#include <cstdint>

#include "whimbrel/graph.h"

namespace whimbrel {

/// x / 2^bits, with ties away from zero.
constexpr int32_t rounding_shift(int32_t x, int bits) {
  const int64_t half = (int64_t{1} << bits) / 2;
  return static_cast<int32_t>((x + half - static_cast<int64_t>(x < 0 && bits > 0)) >> bits);
}

/// a * b / 2^31, with ties upwards.
constexpr int64_t high_product(int64_t a, int64_t b) { return (a * b + (1 << 30)) >> 31; }

/// A float, with ties away from zero.
Expression round_away(const Expression& x);

/// `rounding_shift` and `high_product` as formulas over i64. The divisor is a power of two.
Expression rounding_divide(const Expression& x, const Expression& divisor);
Expression high_product(const Expression& a, const Expression& b);
/// FixedPoint::times, where one of `up` and `down` is the power of two of the shift, and one is 1.
Expression fixed_point_product(const Expression& x, const Expression& multiplier,
                               const Expression& up, const Expression& down);

/// multiplier * 2^(shift - 31), with a multiplier of 0 or from 2^30 up to 2^31.
struct FixedPoint {
  explicit FixedPoint(double real);

  /// Rounds twice: after the multiplier, and after the shift. Wraps if x * 2^shift overflows.
  int32_t times(int32_t x) const {
    const auto product = static_cast<int32_t>(high_product(x << std::max(shift, 0), multiplier));
    return rounding_shift(product, std::max(-shift, 0));
  }
  /// The same for an i64 that holds such a number. It saturates.
  Expression times(const Expression& x) const;
  /// The multiplier cut to 16 bits, so that its product with a 48-bit sum fits.
  int64_t short_multiplier() const {
    return std::min<int64_t>((multiplier + 0x8000) >> 16, 0x7FFF);
  }

  int64_t multiplier = 0;
  int shift = 0;
};

/// An error unless it is from 0 up to 8192.
void validate_fixed_point_scale(double scale);

/// Sums times constant f64 scales, as i64. Sums of i32 are rounded twice, and those of i64 once.
Value scale_in_fixed_point(Builder& builder, Value sums, const Tensor& scales);

}  // namespace whimbrel
