// The arithmetic of LiteRT's reference kernels on quantised i16, in integer operators. Whether a
// factor is worked out in f32 or in f64 decides some of the roundings, so that is followed too.

#include <algorithm>
#include <array>

#include "formats/tflite/int16.h"
#include "ops/quantization/fixed_point.h"
#include "ops/quantization/formulas.h"
#include "ops/quantization/integer_forms.h"
#include "whimbrel/ops/fixed_point.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel::tflite {
namespace {

Expression wide(size_t index) { return cast(Expression::input(index), DType::i64); }
Expression whole(double number) { return cast(number, DType::i64); }

// The greatest power of two that is not above x, for x below 2^32. It is 1 for 0.
Expression power_within(const Expression& x) {
  Expression power = whole(1);
  for (const double factor : {0x1p16, 0x1p8, 0x1p4, 0x1p2, 0x1p1}) {
    power = select(power * factor <= x, power * factor, power);
  }
  return power;
}

class Arithmetic {
 public:
  Arithmetic(Translation& t, const std::vector<QuantizedValue>& operands,
             const QuantizedResult& result)
      : t_(t),
        operands_(operands),
        out_(static_cast<float>(result.quantization.scales[0])),
        range_(int16_range({result.min, result.max}, out_)) {}

  Value add(const Op& op) {
    if (op.is<Conv>() || op.is<ConvTranspose>() || op.is<MatMul>()) return product(op);
    for (const auto& [value, quantization] : operands_) {
      if (!value || !quantization->is_per_tensor()) return {};
      if (value.dtype() != DType::i16 && !op.is<PRelu>()) return {};
    }
    if (op.is<Add>()) return sum(op, keeps_powers_of_two<schema::AddOptions>());
    if (op.is<Sub>()) return sum(op, keeps_powers_of_two<schema::SubOptions>());
    if (op.is<Mul>()) {
      const Formula product{cast(Expression::input(0), DType::i32) *
                            cast(Expression::input(1), DType::i32)};
      return rescaled(t_.add(product, {input(0), input(1)}), {double{scale(0)} * scale(1) / out_});
    }
    if (op.is<Div>()) return quotient();
    if (op.is<PRelu>()) {
      const FixedPoint below(double{scale(0)} * scale(1) / out_);
      return finish(select(wide(0) < 0, below.times(wide(0) * wide(1)),
                           FixedPoint(double{scale(0)} / out_).times(wide(0))));
    }
    if (op.is<Softmax>()) return softmax();
    if (const auto* pool = op.as<Pool>()) return average(*pool);
    if (const auto* reduce = op.as<Reduce>()) return total(*reduce);
    const Tensor table = int16_table(op, scale(0), out_);
    return table ? look_up(input(0), table) : Value();
  }

 private:
  Value input(size_t index) const { return operands_.at(index).value; }
  float scale(size_t index) const {
    return static_cast<float>(operands_.at(index).quantization->scales[0]);
  }
  Value look_up(Value x, const Tensor& table) {
    t_.scope().file().spend(table.byte_size());
    return t_.add(Lookup{}, {x, t_.builder().constant(table)});
  }
  Value finish(const Expression& steps, const std::vector<Value>& inputs) {
    return t_.add(Formula{cast(clamp(steps, range_), DType::i16)}, inputs);
  }
  Value finish(const Expression& steps) { return finish(steps, {input(0), input(1)}); }

  Value rescaled(Value x, const std::vector<double>& factors,
                 Scaling scaling = Scaling::rounded_twice) {
    return t_.add(
        FixedPointScale{
            .scales = factors, .scaling = scaling, .min = range_.min, .max = range_.max},
        {x});
  }

  // Old files ask that one operand be shifted to the other's scale, where that is enough.
  template <class Options>
  bool keeps_powers_of_two() const {
    const auto is_power = [](float x) {
      return std::abs(std::remainder(std::log2(x), 1.0F)) < 1e-3;
    };
    return t_.op().options() != nullptr && t_.options<Options>().power_of_two_int16() &&
           std::ranges::all_of(std::array{scale(0), scale(1), out_}, is_power) &&
           std::abs(std::max(scale(0), scale(1)) / out_ - 1) < 0.5;
  }

  Value sum(const Op& op, bool only_shifts) {
    if (only_shifts) {
      const auto term = [&](size_t i) {
        return rounding_divide(wide(i), whole(std::exp2(std::round(std::log2(out_ / scale(i))))));
      };
      return finish(op.formula().substitute(std::array{term(0), term(1)}));
    }
    const double common = 2 * std::max(scale(0), scale(1));
    const auto term = [&](size_t i) {
      return t_.add(
          FixedPointScale{.scales = {scale(i) / common}, .to = DType::i32, .left_shift = 15},
          {input(i)});
    };
    return rescaled(t_.add(op, {term(0), term(1)}), {common / (0x1p15 * out_)});
  }

  // Both operands are shifted as far up as they go. A divisor of 0 saturates.
  Value quotient() {
    const FixedPoint factor(double{scale(0)} / (double{scale(1)} * out_));
    const Value dividend =
        t_.add(Formula{select(wide(1) < 0, -wide(0), wide(0))}, {input(0), input(1)});
    const Expression a = wide(0);
    const Formula headroom{0x1p31 / power_within(select(a < 0, -2 * a - 1, 2 * a + 1))};
    const std::vector parts{dividend, t_.add(headroom, {dividend}),
                            look_up(input(1), division_reciprocals()),
                            t_.add(Formula{power_within(abs(wide(0)))}, {input(1)})};
    const Expression product = high_product(high_product(a * wide(1), wide(2)),
                                            whole(static_cast<double>(factor.multiplier)));
    const double shift = std::exp2(std::clamp(factor.shift, -15, 47));
    const Expression lowering =
        shift < 1 ? wide(1) * wide(3) * (1 / shift) : wide(1) * wide(3) / shift;
    return finish(
        select(equal(wide(2), 0), a * 0x1p16, rounding_divide(product, maximum(lowering, 1))),
        parts);
  }

  Value softmax() {
    if (std::abs(out_ * 0x1p15 - 1) > 1e-3) return {};
    const auto as_index = [](const Expression& x) {
      return Formula{cast(clamp(x, IntegerRange::of(DType::i16)), DType::i16)};
    };
    const Value peak = t_.add(Reduce{Reduction::max, {-1}}, {input(0)});
    const Value terms = look_up(t_.add(as_index(wide(1) - wide(0) + INT16_MIN), {input(0), peak}),
                                softmax_exponentials(scale(0)));
    const Value sums = t_.add(Reduce{Reduction::sum, {-1}}, {t_.cast(terms, DType::i64)});
    const Value powers = t_.add(Formula{power_within(wide(0))}, {sums});
    const Expression mantissa = rounding_divide(wide(0) * 0x1p16, wide(1));
    const Value inverses = look_up(t_.add(as_index(mantissa - 0x1p16 - 0x1p15), {sums, powers}),
                                   softmax_reciprocals());
    return finish(rounding_divide(wide(0) * wide(1), wide(2)), {terms, inverses, powers});
  }

  // The nudge is far above the error of the mean, and far below its distance from any other tie.
  Value average(const Pool& pool) {
    if (pool.pooling != Pooling::average) return {};
    const Value means = t_.add(pool, {t_.cast(input(0), DType::f64)});
    return finish(round_away(Expression::input(0) * (1 + 0x1p-48)), {means});
  }

  // A mean's divisor goes into the multiplier, but for its power of two.
  Value total(const Reduce& op) {
    if (op.reduction != Reduction::sum && op.reduction != Reduction::mean) return {};
    const FixedPoint factor(double{scale(0)} / out_);
    const Value sums =
        t_.add(Reduce{Reduction::sum, op.axes, op.keep_dims}, {t_.cast(input(0), DType::i64)});
    if (op.reduction == Reduction::sum) return finish(factor.times(wide(0)), {sums});
    const Value extents = t_.add(Gather{}, {t_.add(ShapeOf{}, {input(0)}), t_.list(op.axes)});
    const Expression count = maximum(wide(1), 1);
    const Expression power =
        minimum(power_within(count), std::exp2(std::min(31 + factor.shift, 32)));
    const double up = std::exp2(std::clamp(factor.shift, 0, 30));
    const Expression down = power * std::exp2(std::max(-factor.shift, 0));
    const Expression steps =
        fixed_point_product(wide(0), static_cast<double>(factor.multiplier) * power / count,
                            maximum(up / down, 1), maximum(down / up, 1));
    return finish(steps, {sums, t_.add(Reduce{Reduction::product, {}, false}, {extents})});
  }

  // Sums of up to 53 bits are exact in f64.
  Value sums_of(const Op& op, Value bias) {
    if (const Value sums = integer_sums(t_.builder(), op, operands_)) return sums;
    const Value sums = t_.cast(
        t_.add(op, {t_.cast(input(0), DType::f64), t_.cast(input(1), DType::f64)}), DType::i64);
    return bias ? t_.add(Add{}, {sums, t_.cast(bias, DType::i64)}) : sums;
  }

  // The sums are as wide as the bias, or as TRANSPOSE_CONV says that a missing one would be.
  bool has_narrow_sums(Value bias) const {
    if (bias) return bias.dtype() == DType::i32;
    const auto* options = t_.op().options_as_TransposeConvOptions();
    return options != nullptr &&
           static_cast<schema::ElementType>(options->bias_type()) == schema::ElementType::INT32;
  }

  // The width of the sums decides how they are rounded.
  Value product(const Op& op) {
    if (input(0).dtype() != DType::i16) return {};
    std::vector<double> factors = operands_.at(1).quantization->scales;
    for (double& factor : factors) factor = scale(0) * factor / out_;
    const Value bias = operands_.size() > 2 ? input(2) : Value();
    Scaling scaling = has_narrow_sums(bias) ? Scaling::rounded_twice : Scaling::short_multiplier;
    if (t_.scope().file().code_of(t_.op()) == schema::Builtin::FULLY_CONNECTED)
      scaling = input(1).dtype() == DType::i16 ? Scaling::short_multiplier : Scaling::in_f64;
    return rescaled(sums_of(op, bias), factors, scaling);
  }

  Translation& t_;
  const std::vector<QuantizedValue>& operands_;
  float out_;
  IntegerRange range_;
};

}  // namespace

Value quantize_int16(Translation& t, const Quantization& to) {
  const Value x = t.input(0);
  const std::optional<Quantization> from = quantization_of(t.input_tensor(0));
  if ((x.dtype() != DType::i16 && t.output_dtype() != DType::i16) || !to.is_per_tensor() ||
      (from ? !from->is_per_tensor() : x.dtype() != DType::f32)) {
    return {};
  }
  const Expression steps = !from ? round_away(Expression::input(0))
                                 : FixedPoint(from->scales[0] / to.scales[0])
                                       .times(wide(0) - static_cast<double>(from->zero_points[0]));
  const Expression y =
      clamp(steps + static_cast<double>(to.zero_points[0]), IntegerRange::of(t.output_dtype()));
  // Only as a tensor of its own is the quotient rounded to f32.
  return t.add(Formula{cast(y, t.output_dtype())},
               {from ? x : t.add(Div{}, {x, t.scalar(to.scales[0], x)})});
}

// Places and weights have 10 fractional bits on each axis, and the result is rounded once.
Value resize_int16(Translation& t, const schema::BilinearOptions& options, Value sizes) {
  const Expression gaps = options.align_corners() ? cast(1 < wide(2), DType::i64) : whole(0);
  const Expression step = (1024 * (wide(1) - gaps) + (wide(2) - gaps) / 2) / (wide(2) - gaps);
  const Expression place = wide(0) * step + (options.half_pixel() ? step / 2 - 512 : whole(0));
  const Expression before = minimum(place / 1024, wide(1) - 1);
  const Expression after = minimum((place + 1023) / 1024, wide(1) - 1);
  Value x = t.input(0);
  for (const int64_t axis : {1, 2}) {
    const Value size = t.add(Gather{}, {sizes, t.list({axis - 1})});
    const std::vector where{count_along(t, size), extent_of(t, x, axis), size};
    const Value weights = laid_along(t, t.add(Formula{place - before * 1024}, where), axis, 4);
    const auto tap = [&](const Expression& index) {
      return t.add(Gather{axis}, {x, t.add(Formula{index}, where)});
    };
    const Expression blend = wide(0) * (1024 - wide(2)) + wide(1) * wide(2);
    const Expression result = cast(rounding_divide(blend, whole(0x1p20)), DType::i16);
    x = t.add(Formula{axis == 1 ? blend : result}, {tap(before), tap(after), weights});
  }
  return x;
}

Value add_int16(Translation& t, const Op& op, const std::vector<QuantizedValue>& operands,
                const QuantizedResult& result) {
  const auto is_centred = [](const Quantization& quantization) {
    return std::ranges::all_of(quantization.zero_points, [](int64_t zero) { return zero == 0; });
  };
  const auto fits = [&](const QuantizedValue& x) {
    return !x.value || (x.quantization && is_centred(*x.quantization));
  };
  if (result.dtype != DType::i16 || !result.quantization.is_per_tensor() ||
      !is_centred(result.quantization) || operands.size() < op.traits().min_inputs ||
      !std::ranges::all_of(operands, fits)) {
    return {};
  }
  return Arithmetic(t, operands, result).add(op);
}

}  // namespace whimbrel::tflite
