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

Expression round_away(const Expression& x) {
  const Expression below = floor(abs(x));
  const Expression size = select(abs(x) - below < 0.5, below, below + 1);
  return select(x < 0, -size, size);
}

Expression rounding_divide(const Expression& x, const Expression& divisor) {
  return select(x < 0, x - divisor / 2, x + divisor / 2) / divisor;
}

Expression high_product(const Expression& a, const Expression& b) {
  return floor_divide(a * b + 0x1p30, cast(0x1p31, DType::i64));
}

Expression fixed_point_product(const Expression& x, const Expression& multiplier,
                               const Expression& up, const Expression& down) {
  return rounding_divide(high_product(clamp(x * up, IntegerRange::of(DType::i32)), multiplier),
                         down);
}

Expression FixedPoint::times(const Expression& x) const {
  const auto whole = [](double number) { return cast(number, DType::i64); };
  return fixed_point_product(x, whole(static_cast<double>(multiplier)),
                             whole(std::exp2(std::clamp(shift, 0, 30))),
                             whole(std::exp2(std::max(-shift, 0))));
}

void validate_fixed_point_scale(double scale) {
  require(scale >= 0 && scale < 8192, "the scale {} is out of range for fixed point", scale);
}

Value scale_in_fixed_point(Builder& builder, Value sums, const Tensor& scales) {
  const auto for_each_scale = [&](const auto& part) {
    Tensor parts(DType::i64, scales.shape());
    for (int64_t i = 0; i < scales.size(); ++i) {
      const double real = scales.number_at(i);
      validate_fixed_point_scale(real);
      parts.data<int64_t>()[i] = part(FixedPoint(real));
    }
    return builder.constant(parts);
  };
  constexpr auto input = Expression::input;
  const Expression x = cast(input(0), DType::i64);
  if (sums.dtype() == DType::i32) {
    return builder.add(
        Formula{fixed_point_product(x, input(1), input(2), input(3))},
        {sums, for_each_scale([](FixedPoint scale) { return scale.multiplier; }),
         for_each_scale([](FixedPoint scale) { return int64_t{1} << std::max(scale.shift, 0); }),
         for_each_scale([](FixedPoint scale) { return int64_t{1} << std::max(-scale.shift, 0); })});
  }
  return builder.add(
      Formula{floor_divide(x * input(1) + input(2) / 2, input(2))},
      {sums, for_each_scale([](FixedPoint scale) { return scale.short_multiplier(); }),
       for_each_scale([](FixedPoint scale) { return int64_t{1} << (15 - scale.shift); })});
}

}  // namespace whimbrel
