#include <algorithm>
#include <array>
#include <cmath>

#include "core/check.h"
#include "ops/quantization/fixed_point.h"
#include "ops/quantization/formulas.h"
#include "whimbrel/ops/fixed_point.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

// The numbers of one scale, in the form that the inner loop wants.
template <Scaling scaling>
class Multiplier {
 public:
  Multiplier() = default;
  explicit Multiplier(double scale) : scale_(scale) {
    const FixedPoint fixed(scale);
    if (scaling == Scaling::rounded_twice) {
      multiplier_ = fixed.multiplier;
      up_ = std::max(fixed.shift, 0);
      down_ = std::max(-fixed.shift, 0);
    } else {
      multiplier_ = fixed.short_multiplier();
      down_ = 15 - fixed.shift;
    }
  }

  int64_t times(int64_t x) const {
    if constexpr (scaling == Scaling::in_f64) {
      return std::llround(std::clamp(static_cast<double>(x) * scale_, -0x1p32, 0x1p32));
    } else if constexpr (scaling == Scaling::rounded_twice) {
      const int64_t raised = std::clamp<int64_t>(x << up_, INT32_MIN, INT32_MAX);
      return rounding_shift(static_cast<int32_t>(high_product(raised, multiplier_)), down_);
    } else {
      // Unsigned, so that a number beyond 48 bits only wraps.
      const uint64_t product =
          static_cast<uint64_t>(x) * multiplier_ + (uint64_t{1} << (down_ - 1));
      return static_cast<int64_t>(product) >> down_;
    }
  }

 private:
  double scale_ = 0;
  int64_t multiplier_ = 0;
  int up_ = 0;
  int down_ = 0;
};

// A block of columns at a time, so that their multipliers fit on the stack.
template <Scaling scaling, class From, class To>
void rescale(const FixedPointScale& op, std::span<const From> in, To* out) {
  constexpr int64_t block = 64;
  const IntegerRange range = IntegerRange::of(op.to).narrowed(op.min, op.max);
  const int64_t zero_point = op.zero_point;
  const int64_t left_shift = op.left_shift;
  const int64_t size = std::ssize(in);
  const bool is_shared = op.scales.size() == 1;
  const int64_t columns = is_shared ? block : std::ssize(op.scales);
  std::array<Multiplier<scaling>, block> multipliers;
  if (is_shared) multipliers.fill(Multiplier<scaling>(op.scales[0]));
  for (int64_t first = 0; first < columns; first += block) {
    const int64_t width = std::min(block, columns - first);
    for (int64_t i = 0; i < width && !is_shared; ++i)
      multipliers[i] = Multiplier<scaling>(op.scales[first + i]);
    for (int64_t start = first; start < size; start += columns) {
      for (int64_t i = 0, count = std::min(width, size - start); i < count; ++i) {
        const int64_t steps = multipliers[i].times(int64_t{in[start + i]} << left_shift);
        out[start + i] = static_cast<To>(range.clamp(steps + zero_point));
      }
    }
  }
}

template <class From, class To>
void rescale(const FixedPointScale& op, std::span<const From> in, To* out) {
  if (op.scaling == Scaling::in_f64) return rescale<Scaling::in_f64>(op, in, out);
  if (op.scaling == Scaling::rounded_twice) return rescale<Scaling::rounded_twice>(op, in, out);
  rescale<Scaling::short_multiplier>(op, in, out);
}

template <class From>
void rescale(const FixedPointScale& op, const Tensor& in, Tensor& out) {
  if (op.to == DType::i8) return rescale(op, in.values<From>(), out.data<int8_t>());
  if (op.to == DType::i16) return rescale(op, in.values<From>(), out.data<int16_t>());
  rescale(op, in.values<From>(), out.data<int32_t>());
}

}  // namespace

Type FixedPointScale::infer(const Inputs& in) const {
  validate_dtype(in[0], {DType::i16, DType::i32, DType::i64}, "data");
  validate_dtype({to}, {DType::i8, DType::i16, DType::i32}, "a result");
  require(IntegerRange::of(to).contains(zero_point), "{} cannot hold the zero point {}", to,
          zero_point);
  require(min <= max, "the minimum {} is above the maximum {}", min, max);
  require(left_shift >= 0 && left_shift <= 15, "expected a shift from 0 to 15, but found {}",
          left_shift);
  require(scales.size() == 1 || !in[0].shape.is_ranked() ||
              (in[0].rank() > 0 && may_equal(in[0].shape.back(), std::ssize(scales))),
          "{} scales do not fit the last axis of {}", scales.size(), in[0]);
  for (const double scale : scales) validate_fixed_point_scale(scale);
  return {to, in[0].shape};
}

void FixedPointScale::evaluate(InTensors in, OutTensors out) const {
  if (in[0].dtype() == DType::i16) return rescale<int16_t>(*this, in[0], out[0]);
  if (in[0].dtype() == DType::i32) return rescale<int32_t>(*this, in[0], out[0]);
  rescale<int64_t>(*this, in[0], out[0]);
}

Value FixedPointScale::decompose(Builder& builder, std::span<const Value> in) const {
  const Expression x = Expression::input(0);
  const DType width = scaling == Scaling::rounded_twice ? DType::i32 : DType::i64;
  const Value raised = builder.add(Formula{cast(x, width) * std::exp2(left_shift)}, {in[0]});
  const Tensor list = scales.size() == 1 ? Tensor::scalar(scales[0]) : Tensor::of(scales);
  const Value steps =
      scaling == Scaling::in_f64
          ? builder.add(Formula{round_away(cast(x, DType::f64) * Expression::input(1))},
                        {raised, builder.constant(list)})
          : scale_in_fixed_point(builder, raised, list);
  const IntegerRange range = IntegerRange::of(to).narrowed(min, max);
  return builder.add(Formula{cast(clamp(x + static_cast<double>(zero_point), range), to)}, {steps});
}

}  // namespace whimbrel
