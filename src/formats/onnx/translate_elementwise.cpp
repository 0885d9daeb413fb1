// Arithmetic, logic, casts and activations.

#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "core/strides.h"
#include "formats/formulas.h"
#include "formats/onnx/translation.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/layers.h"

namespace whimbrel::onnx {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

// For operators that are too rare to deserve a name of their own.
template <Expression (*Define)(Translation&, Element)>
Results unary(Translation& t) {
  return t.add(Formula{Define(t, Expression::input(0))}, {t.input(0)});
}

template <Operator T>
Value combine(Translation& t) {
  Value result = t.input(0);
  for (size_t i = 1; i < t.node().inputs.size(); ++i) result = t.add(T{}, {result, t.input(i)});
  return result;
}

template <Operator T>
Results variadic(Translation& t) {
  return combine<T>(t);
}

// The axis along which `result` is the reduction of `x`, with its extent kept as 1.
std::optional<size_t> reduced_axis(Value result, Reduction reduction, Value x) {
  const auto* op = x && result.producer() ? result.producer().op().as<Reduce>() : nullptr;
  if (op == nullptr || result.producer().input(0) != x || op->reduction != reduction ||
      !op->keep_dims || op->axes.size() != 1 || !x.shape().is_ranked()) {
    return std::nullopt;
  }
  return resolve_axis(op->axes[0], x.shape().rank());
}

template <Operator T>
Value operand_of(Value result, size_t input = 0) {
  const Node node = result ? result.producer() : Node();
  return node && node.op().is<T>() ? node.input(input) : Value();
}

// The specification spells LogSoftmax out in operators that lose the digits of a result near 0, but
// expects those digits of that spelling too. So it is read as the operator that it defines.
Results subtract(Translation& t) {
  const Value shifted = t.input(0);
  const Value x = operand_of<Sub>(shifted);
  const Value sum = operand_of<Log>(t.input(1));
  if (const Value terms = operand_of<Reduce>(sum); x && operand_of<Exp>(terms) == shifted) {
    const auto axis = reduced_axis(sum, Reduction::sum, terms);
    if (axis && axis == reduced_axis(operand_of<Sub>(shifted, 1), Reduction::max, x)) {
      return t.add(LogSoftmax{static_cast<int64_t>(*axis)}, {x});
    }
  }
  return direct<Sub>(t);
}

Results mean(Translation& t) {
  const Value sum = combine<Add>(t);
  return t.add(Div{}, {sum, t.scalar(static_cast<double>(t.node().inputs.size()), sum)});
}

// Rounding an exponent could make it even or whole, which matters to a negative base.
bool is_exact_in_f32(Value exponent) {
  const Tensor& known = exponent.constant();
  if (exponent.dtype() == DType::f32 || size_of(exponent.dtype()) <= 2) return true;
  if (!known || known.size() != 1) return false;
  const double number = known.number_at(0);
  return std::abs(number) <= 0x1p24 && number == static_cast<float>(number);
}

// The exponent may have another type than the base, which the result keeps.
Results power(Translation& t) {
  const Value base = t.input(0);
  const Value exponent = t.input(1);
  const bool base_type_serves =
      base.dtype() == exponent.dtype() || (base.dtype() == DType::f32 && is_exact_in_f32(exponent));
  const bool of_integers = is_integer(base.dtype()) && is_integer(exponent.dtype());
  const DType common = base_type_serves ? base.dtype() : of_integers ? DType::i64 : DType::f64;
  return t.cast(t.add(Pow{}, {t.cast(base, common), t.cast(exponent, common)}), base.dtype());
}

Results cast_to(Translation& t, DType dtype) {
  // These concern only 8-bit floats, which are refused.
  t.ignore("saturate");
  t.ignore("round_mode");
  return t.cast(t.input(0), dtype);
}

Results cast(Translation& t) { return cast_to(t, to_dtype(t.integer("to"))); }

Results cast_like(Translation& t) { return cast_to(t, t.input(1).dtype()); }

double largest_finite(DType floats) {
  switch (floats) {
    case DType::f16: return 65504;
    case DType::f64: return std::numeric_limits<double>::max();
    default: return std::numeric_limits<float>::max();
  }
}

// A bound that is left out still clips infinities, until opset 13 defines Clip by Min and Max.
Value clip_bound(Translation& t, size_t input, double sign) {
  const Value x = t.input(0);
  const Value given = t.as_scalar(t.optional_input(input));
  if (given || t.opset() >= 13 || !is_float(x.dtype())) return given;
  return t.scalar(sign * largest_finite(x.dtype()), x);
}

Results clip(Translation& t) {
  Value x = t.input(0);
  constexpr float largest = std::numeric_limits<float>::max();
  if (t.opset() < 11) return t.add(Clip{t.number("min", -largest), t.number("max", largest)}, {x});

  const Value low = clip_bound(t, 1, -1);
  const Value high = clip_bound(t, 2, 1);
  if (is_float(x.dtype()) && (!low || low.constant()) && (!high || high.constant())) {
    return t.add(Clip{low ? low.constant().number_at(0) : -infinity,
                      high ? high.constant().number_at(0) : infinity},
                 {x});
  }
  if (low) x = t.add(Max{}, {x, low});
  return high ? t.add(Min{}, {x, high}) : x;
}

Results leaky_relu(Translation& t) {
  return t.add(LeakyRelu{t.number("alpha", 0.01F)}, t.inputs());
}

Results elu(Translation& t) { return t.add(Elu{t.number("alpha", 1)}, t.inputs()); }

Results hard_sigmoid(Translation& t) {
  return t.add(HardSigmoid{t.number("alpha", 0.2F), t.number("beta", 0.5F)}, t.inputs());
}

Results gelu(Translation& t) {
  return t.add(Gelu{t.choice("approximate", {"none", "tanh"}) == 1}, {t.input(0)});
}

Results swish(Translation& t) {
  const double alpha = t.number("alpha", 1);
  const Expression x = Expression::input(0);
  return t.add(alpha == 1 ? Op(Silu{}) : Formula{x * Sigmoid::formula(alpha * x)}, {t.input(0)});
}

template <Results (*Activation)(Translation&)>
Results gated(Translation& t) {
  return t.add(Mul{}, {Activation(t).values[0], t.input(1)});
}

Expression selu(Translation& t, Element x) {
  return t.number("gamma", 1.05070102F) * Elu{t.number("alpha", 1.67326319F)}.formula(x);
}

Expression celu(Translation& t, Element x) {
  const double alpha = t.number("alpha", 1);
  return maximum(x, 0) + minimum(alpha * (exp(x / alpha) - 1), 0);
}

Expression thresholded_relu(Translation& t, Element x) {
  return select(t.number("alpha", 1) < x, x, 0);
}

Expression shrink(Translation& t, Element x) {
  const DType dtype = t.input(0).dtype();
  const Expression real = is_float(dtype) ? x : whimbrel::cast(x, DType::f64);
  const double bias = t.number("bias", 0);
  const double limit = t.number("lambd", 0.5F);
  const Expression shrunk =
      select(real < -limit, real + bias, select(limit < real, real - bias, 0));
  return is_float(dtype) ? shrunk : whimbrel::cast(shrunk, dtype);
}

Expression is_infinite(Translation& t, Element x) {
  // Nothing equals NaN.
  constexpr float never = std::numeric_limits<float>::quiet_NaN();
  return Or::formula(equal(x, t.flag("detect_positive", true) ? infinity : never),
                     equal(x, t.flag("detect_negative", true) ? -infinity : never));
}

Expression mish(Translation& /*t*/, Element x) { return x * tanh(Softplus::formula(x)); }
Expression softsign(Translation& /*t*/, Element x) { return x / (1 + abs(x)); }
Expression sign(Translation& /*t*/, Element x) { return sign_of(x); }

constexpr auto translators = std::to_array<Translator>({
    {"Abs", direct<Abs>},
    {"Add", direct<Add>},
    {"And", direct<And>},
    {"Cast", cast},
    {"CastLike", cast_like},
    {"Ceil", direct<Ceil>},
    {"Celu", unary<celu>},
    {"Clip", clip},
    {"Cos", direct<Cos>},
    {"Div", direct<Div>},
    {"Elu", elu},
    {"Equal", direct<Equal>},
    {"Erf", direct<Erf>},
    {"Exp", direct<Exp>},
    {"Floor", direct<Floor>},
    {"GeGLU", gated<gelu>},
    {"Gelu", gelu},
    {"Greater", direct<Greater>},
    {"GreaterOrEqual", direct<GreaterOrEqual>},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", direct<HardSwish>},
    {"IsInf", unary<is_infinite>},
    {"IsNaN", direct<IsNaN>},
    {"LeakyRelu", leaky_relu},
    {"Less", direct<Less>},
    {"LessOrEqual", direct<LessOrEqual>},
    {"Log", direct<Log>},
    {"Max", variadic<Max>},
    {"Mean", mean},
    {"Min", variadic<Min>},
    {"Mish", unary<mish>},
    {"Mul", direct<Mul>},
    {"Neg", direct<Neg>},
    {"Not", direct<Not>},
    {"Or", direct<Or>},
    {"PRelu", direct<PRelu>},
    {"Pow", power},
    {"Reciprocal", direct<Reciprocal>},
    {"Relu", direct<Relu>},
    {"Round", direct<Round>},
    {"Selu", unary<selu>},
    {"Shrink", unary<shrink>},
    {"Sigmoid", direct<Sigmoid>},
    {"Sign", unary<sign>},
    {"Sin", direct<Sin>},
    {"Softplus", direct<Softplus>},
    {"Softsign", unary<softsign>},
    {"Sqrt", direct<Sqrt>},
    {"Sub", subtract},
    {"Sum", variadic<Add>},
    {"SwiGLU", gated<swish>},
    {"Swish", swish},
    {"Tanh", direct<Tanh>},
    {"ThresholdedRelu", unary<thresholded_relu>},
    {"Where", direct<Where>},
    {"Xor", direct<Xor>},
});

}  // namespace

std::span<const Translator> elementwise_translators() { return translators; }

}  // namespace whimbrel::onnx
