#include "ops/quantization/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "ops/quantization/formulas.h"
#include "whimbrel/ops/math.h"

namespace whimbrel {

FixedPoint::FixedPoint(double real) {
  constexpr int64_t one = int64_t{1} << 31;
  multiplier = std::llround(std::frexp(real, &shift) * one);
  if (multiplier == one) {
    multiplier /= 2;
    ++shift;
  }
  if (shift < -31) multiplier = shift = 0;
}

// The multiplier is cut to 16 bits, so that its product with a 48-bit sum fits.
Value scale_in_fixed_point(Builder& builder, Value sums, const Tensor& scales) {
  Tensor multipliers(DType::i64, scales.shape());
  Tensor divisors(DType::i64, scales.shape());
  for (int64_t i = 0; i < scales.size(); ++i) {
    const double real = scales.number_at(i);
    require(real >= 0 && real < 8192, "the scale {} is out of range for fixed point", real);
    const FixedPoint scale(real);
    multipliers.data<int64_t>()[i] = std::min<int64_t>((scale.multiplier + 0x8000) >> 16, 0x7FFF);
    divisors.data<int64_t>()[i] = int64_t{1} << (15 - scale.shift);
  }
  const Expression product = cast(Expression::input(0), DType::i64) * Expression::input(1);
  const Expression divisor = Expression::input(2);
  return builder.add(Formula{floor_divide(product + divisor / 2, divisor)},
                     {sums, builder.constant(multipliers), builder.constant(divisors)});
}

}  // namespace whimbrel
