// Requantize, QuantizedAdd and Lookup.

#include "core/check.h"
#include "ops/checks.h"
#include "ops/quantization/fixed_point.h"
#include "ops/quantization/formulas.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/validate.h"

namespace whimbrel {

Type Requantize::infer(const Inputs& in) const {
  require(is_integer(to) && size_of(to) <= 2, "cannot requantise to {}", to);
  require(IntegerRange::of(to).contains(zero_point), "{} cannot hold the zero point {}", to,
          zero_point);
  require(min <= max, "the minimum {} is above the maximum {}", min, max);
  validate_dtype(in[0], {DType::i32, DType::i64}, "sums");
  validate_dtype(in[1], {rounding == Rounding::fixed_point ? DType::f64 : DType::f32}, "a scale");
  require_broadcasts_to(in[1].shape, in[0].shape, "a scale");
  return {to, in[0].shape};
}

Value Requantize::decompose(Builder& builder, std::span<const Value> in) const {
  const auto saturated = [&](const Expression& steps) {
    const IntegerRange range = IntegerRange::of(to).narrowed(min, max);
    return Formula{cast(clamp(steps + static_cast<double>(zero_point), range), to)};
  };
  const Expression x = Expression::input(0);
  if (rounding == Rounding::nearest_even) {
    return builder.add(
        saturated(round(cast(cast(x, DType::f32) * Expression::input(1), DType::f32))),
        {in[0], in[1]});
  }
  require(static_cast<bool>(in[1].constant()), "fixed-point rounding needs a constant scale");
  return builder.add(saturated(x), {scale_in_fixed_point(builder, in[0], in[1].constant())});
}

Type QuantizedAdd::infer(const Inputs& in) const {
  require(is_byte(to), "expected a result of i8 or u8, but found {}", to);
  require(min <= max, "the minimum {} is above the maximum {}", min, max);
  require(shift >= 0 && shift <= 30, "expected a shift from 0 to 30, but found {}", shift);
  validate_count(multipliers.size(), 2, 2, "multipliers");
  for (const int64_t number : {multipliers[0], multipliers[1], offset}) {
    require(IntegerRange::of(DType::i32).contains(number), "i32 cannot hold {}", number);
  }
  for (const size_t i : {0, 1}) validate_dtype(in[i], {DType::i8, DType::u8}, "an operand");
  if (!in[0].shape.is_ranked() || !in[1].shape.is_ranked()) return {to, Shape::unranked()};
  return {to, broadcast(in[0].shape, in[1].shape)};
}

Value QuantizedAdd::decompose(Builder& builder, std::span<const Value> in) const {
  const auto term = [&](size_t i) {
    return cast(Expression::input(i), DType::i32) * static_cast<double>(multipliers[i]);
  };
  const Expression sum = term(0) + term(1) + static_cast<double>(offset);
  const Expression steps = floor_divide(sum, cast(1 << shift, DType::i32));
  return builder.add(Formula{cast(clamp(steps, IntegerRange::of(to).narrowed(min, max)), to)},
                     {in[0], in[1]});
}

Type Lookup::infer(const Inputs& in) {
  validate_dtype(in[0], {DType::i8, DType::u8, DType::i16, DType::u16}, "data");
  validate_rank(in[1], 1, "a table");
  validate_element_count(in[1], IntegerRange::of(in[0].dtype).count(), "a table");
  return {in[1].dtype, in[0].shape};
}

Value Lookup::decompose(Builder& builder, std::span<const Value> in) {
  const auto lowest = static_cast<double>(IntegerRange::of(in[0].dtype()).min);
  const Formula position{cast(Expression::input(0), DType::i32) - lowest};
  return builder.add(Gather{}, {in[1], builder.add(position, {in[0]})});
}

}  // namespace whimbrel
