// Quantised sums, products and means of elements. Those that pass through floats hold whole numbers
// that f32 has exactly, up to one last scaling, so every back end gives the same bits.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ops/checks.h"
#include "ops/quantization/formulas.h"
#include "ops/quantization/integer_forms.h"
#include "ops/spatial/resampling.h"
#include "whimbrel/ops/math.h"

namespace whimbrel {
namespace {

double scale_of(const QuantizedValue& input) { return input.quantization.value().scales[0]; }
int64_t zero_of(const QuantizedValue& input) { return input.quantization.value().zero_points[0]; }

Expression centred(size_t index, const QuantizedValue& input) {
  return cast(Expression::input(index), DType::f32) - static_cast<double>(zero_of(input));
}

Formula requantized(const Expression& whole, double scale, const QuantizedResult& result) {
  const Expression steps = round(cast(whole * (scale / result.quantization.scales[0]), DType::f32));
  const auto zero_point = static_cast<double>(result.quantization.zero_points[0]);
  return {cast(clamp(steps + zero_point, range_of(result)), result.dtype)};
}

Value add_sum(Builder& builder, QuantizedInputs in, double sign, const QuantizedResult& result) {
  const double scale = result.quantization.scales[0];
  const std::array ratios{scale_of(in[0]) / scale, sign * scale_of(in[1]) / scale};
  // Multipliers of up to 21 bits, and a zero point of 8 above the shift, keep the sum in an i32.
  int exponent = 0;
  std::frexp(std::max({ratios[0], std::abs(ratios[1]), 0.5}), &exponent);
  const int shift = 21 - exponent;
  if (shift < 10 || !is_byte(result.dtype)) return {};
  const auto [min, max] = range_of(result);
  QuantizedAdd add{.offset = (2 * result.quantization.zero_points[0] + 1) * (1 << (shift - 1)),
                   .shift = shift,
                   .to = result.dtype,
                   .min = min,
                   .max = max};
  for (size_t i = 0; i < 2; ++i) {
    add.multipliers[i] = std::llround(std::ldexp(ratios.at(i), shift));
    add.offset -= add.multipliers[i] * zero_of(in[i]);
  }
  return builder.add(add, {in[0].value, in[1].value});
}

// A multiple of every number of elements that a window may average, or 0 if there is no small one.
int64_t common_divisor(const Pool& pool) {
  constexpr int64_t largest = 8192;  // a mean times this is still near enough to a whole number
  const bool is_padded =
      pool.padding != Padding::as_given || std::ranges::any_of(pool.pads, std::identity());
  const bool varies = pool.ceil_mode || (is_padded && !pool.count_padding);
  int64_t divisor = 1;
  for (const int64_t extent : pool.kernel) {
    int64_t multiple = extent;
    for (int64_t count = 2; varies && count < extent && multiple <= largest; ++count)
      multiple = std::lcm(multiple, count);
    if (multiple < 1 || multiple > largest / divisor) return 0;
    divisor *= multiple;
  }
  return divisor;
}

}  // namespace

Value integer_arithmetic(Builder& builder, const Op& op, QuantizedInputs in,
                         const QuantizedResult& result) {
  if (in.size() != 2 || !std::ranges::all_of(in, is_bytes_per_tensor)) return {};
  if (op.is<Add>() || op.is<Sub>()) return add_sum(builder, in, op.is<Add>() ? 1 : -1, result);
  if (!op.is<Mul>()) return {};
  return builder.add(
      requantized(centred(0, in[0]) * centred(1, in[1]), scale_of(in[0]) * scale_of(in[1]), result),
      {in[0].value, in[1].value});
}

Value integer_interpolation(Builder& builder, const Op& op, QuantizedInputs in,
                            const QuantizedResult& result) {
  const auto* interpolate = op.as<Interpolate>();
  if (interpolate == nullptr || interpolate->coordinates == Coordinates::region ||
      !has_fixed_weights(*interpolate, in[0].value.dtype()) ||
      in[0].value.dtype() != result.dtype || in[0].quantization != result.quantization ||
      !has_whole_byte_range(result) || in[1].quantization) {
    return {};
  }
  return builder.add(op, {in[0].value, in[1].value});
}

Value integer_mean(Builder& builder, const Op& op, QuantizedInputs in,
                   const QuantizedResult& result) {
  const auto* pool = op.as<Pool>();
  const auto* reduce = op.as<Reduce>();
  const bool is_mean = (pool != nullptr && pool->pooling == Pooling::average) ||
                       (reduce != nullptr && reduce->reduction == Reduction::mean);
  const Shape& shape = in[0].value.shape();
  if (!is_mean || !is_bytes_per_tensor(in[0]) || !shape.is_ranked()) return {};
  const auto real = [&] { return builder.add(Formula{centred(0, in[0])}, {in[0].value}); };
  const Expression x = Expression::input(0);
  if (pool != nullptr) {
    const auto divisor = static_cast<double>(common_divisor(*pool));
    if (divisor == 0) return {};
    return builder.add(requantized(round(x * divisor), scale_of(in[0]) / divisor, result),
                       {builder.add(op, {real()})});
  }
  const AxisSet axes = resolve_axes(reduce->axes, shape.rank());
  Dim count = 1;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (axes[axis] || axes.none()) count = count * shape[axis];
  }
  if (!count.is_constant() || count.value() == 0 || count.value() > (1 << 16)) return {};
  return builder.add(
      requantized(x, scale_of(in[0]) / static_cast<double>(count.value()), result),
      {builder.add(Reduce{Reduction::sum, reduce->axes, reduce->keep_dims}, {real()})});
}

}  // namespace whimbrel
