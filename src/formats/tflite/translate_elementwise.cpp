// Arithmetic, logic, activations, casts and quantisation.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "formats/formulas.h"
#include "formats/tflite/int16.h"
#include "ops/quantization/formulas.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/numeric.h"

namespace whimbrel::tflite {
namespace {

Value apply(Translation& t, const Op& op, Activation activation = Activation::none) {
  std::vector<QuantizedValue> operands(t.input_count());
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = t.operand(i);
  return t.compute(op, operands, activation);
}

template <Operator T>
Results plain(Translation& t) {
  return apply(t, T{});
}

template <Operator T, class Options>
Results activated(Translation& t) {
  return apply(t, T{}, t.options<Options>().activation());
}

template <int Low, int High>
Results clip(Translation& t) {
  return apply(t, Clip{Low, High});
}

template <Expression (*Define)(Element, Element)>
Results binary(Translation& t) {
  return apply(t, Formula{Define(Expression::input(0), Expression::input(1))});
}

Results leaky_relu(Translation& t) {
  return apply(t, LeakyRelu{t.options<schema::LeakyReluOptions>().slope()});
}

Results gelu(Translation& t) {
  return apply(t, Gelu{t.options<schema::GeluOptions>().approximate()});
}

Results sign(Translation& t) { return apply(t, Formula{sign_of(Expression::input(0))}); }

Results add_all(Translation& t) {
  Value sum = t.real_input(0);
  for (size_t i = 1; i < t.input_count(); ++i) sum = t.add(Add{}, {sum, t.real_input(i)});
  return t.from_real(sum);
}

Results floor_divide(Translation& t) {
  const Expression a = Expression::input(0);
  const Expression b = Expression::input(1);
  const DType dtype = t.input(0).dtype();
  if (is_float(dtype)) {
    return t.add(Formula{cast(floor(cast(a, DType::f64) / cast(b, DType::f64)), dtype)},
                 t.inputs());
  }
  // The first case also lets symbolic extents through.
  const Expression rest = remainder_of(a, b, false);
  const Expression rounded_up = select(b < 0, 0 < rest, select(0 <= a, a < 0, rest < 0));
  return t.add(Formula{select(rounded_up, a / b - 1, a / b)}, t.inputs());
}

Results floor_mod(Translation& t) {
  const bool of_floats = is_float(t.input(0).dtype());
  return t.add(Formula{floor_modulo(Expression::input(0), Expression::input(1), of_floats)},
               t.inputs());
}

Expression angle_of(Element y, Element x) {
  constexpr double pi = std::numbers::pi;
  const auto is_negative = [](Element number) {
    return minimum(number, 1 / number) < 0;
  };  // -0 too
  // Two zeros or two infinities have no quotient.
  const Expression acute =
      select(equal(abs(y), abs(x)), select(equal(y, 0), 0, pi / 4), atan(abs(y) / abs(x)));
  const Expression angle = select(is_negative(x), pi - acute, acute);
  return select(is_negative(y), -angle, angle);
}

Results right_shift(Translation& t) {
  const auto bits = static_cast<int64_t>(8 * size_of(t.input(0).dtype()));
  const Expression places = clamp(Expression::input(1), {0, bits - 1});
  return t.add(Formula{shift_right(Expression::input(0), places)}, t.inputs());
}

// SELECT alone may choose whole entries of the first axis.
template <bool ByRows>
Results choose(Translation& t) {
  Value condition = t.input(0);
  if (ByRows && known_rank(condition) == 1 && known_rank(t.input(1)) > 1) {
    condition = laid_along(t, condition, 0, known_rank(t.input(1)));
  }
  return t.add(Where{}, {condition, t.input(1), t.input(2)});
}

Results cast_to(Translation& t) { return t.cast(t.input(0), t.output_dtype()); }

Results bit_cast(Translation& t) {
  if (size_of(t.input(0).dtype()) != size_of(t.output_dtype())) refuse("a change of width");
  return t.add(BitCast{t.output_dtype()}, {t.input(0)});
}

Quantization required_quantization(const schema::Tensor& tensor) {
  const std::optional<Quantization> quantization = quantization_of(tensor);
  if (!quantization) fail("{} has no scale and zero point", describe(tensor));
  return *quantization;
}

Results quantize_input(Translation& t) {
  const Value x = t.input(0);
  const Quantization to = required_quantization(t.output_tensor());
  if (const Value exact = quantize_int16(t, to)) return exact;
  if (is_float(x.dtype())) return quantize(t.builder(), x, t.output_dtype(), to);
  const Quantization from = required_quantization(t.input_tensor(0));
  if (size_of(x.dtype()) <= 2 && t.quantized_result()) return t.input_like_output(0);
  return quantize(t.builder(), dequantize(t.builder(), x, from), t.output_dtype(), to);
}

Results dequantize_input(Translation& t) {
  Value x = t.input(0);
  if (!is_float(x.dtype()))
    x = dequantize(t.builder(), x, required_quantization(t.input_tensor(0)));
  return t.cast(x, t.output_dtype());
}

// The range is nudged so that 0 is one of its steps.
Results fake_quantize(Translation& t) {
  const auto& options = t.options<schema::FakeQuantOptions>();
  require(options.bits() >= 2 && options.bits() <= 16 && options.min() < options.max(),
          "cannot quantise the range from {} to {} to {} bits", options.min(), options.max(),
          options.bits());
  const auto steps = static_cast<float>((1 << options.bits()) - (options.narrow_range() ? 2 : 1));
  const float scale = (options.max() - options.min()) / steps;
  const float zero_point = std::round(std::clamp(-options.min() / scale, 0.0F, steps));
  const Clip range{-zero_point * scale, (steps - zero_point) * scale};
  const Expression above = range.formula(Expression::input(0)) - range.low;
  return t.add(Formula{floor(above * (1 / scale) + 0.5) * scale + range.low}, {t.input(0)});
}

constexpr auto translators = std::to_array<Translator>({
    {"ABS", plain<Abs>},
    {"ADD", activated<Add, schema::AddOptions>},
    {"ADD_N", add_all},
    {"ATAN2", binary<angle_of>},
    {"BITCAST", bit_cast},
    {"BITWISE_XOR", binary<bit_xor>},
    {"CAST", cast_to},
    {"CEIL", plain<Ceil>},
    {"COS", plain<Cos>},
    {"DEQUANTIZE", dequantize_input},
    {"DIV", activated<Div, schema::DivOptions>},
    {"ELU", plain<Elu>},
    {"EQUAL", plain<Equal>},
    {"EXP", plain<Exp>},
    {"FAKE_QUANT", fake_quantize},
    {"FLOOR", plain<Floor>},
    {"FLOOR_DIV", floor_divide},
    {"FLOOR_MOD", floor_mod},
    {"GELU", gelu},
    {"GREATER", plain<Greater>},
    {"GREATER_EQUAL", plain<GreaterOrEqual>},
    {"HARD_SWISH", plain<HardSwish>},
    {"LEAKY_RELU", leaky_relu},
    {"LESS", plain<Less>},
    {"LESS_EQUAL", plain<LessOrEqual>},
    {"LOG", plain<Log>},
    {"LOGICAL_AND", direct<And>},
    {"LOGICAL_NOT", direct<Not>},
    {"LOGICAL_OR", direct<Or>},
    {"LOGISTIC", plain<Sigmoid>},
    {"MAXIMUM", direct<Max>},
    {"MINIMUM", direct<Min>},
    {"MUL", activated<Mul, schema::MulOptions>},
    {"NEG", plain<Neg>},
    {"NOT_EQUAL", plain<NotEqual>},
    {"POW", plain<Pow>},
    {"PRELU", plain<PRelu>},
    {"QUANTIZE", quantize_input},
    {"RELU", plain<Relu>},
    {"RELU6", clip<0, 6>},
    {"RELU_0_TO_1", clip<0, 1>},
    {"RELU_N1_TO_1", clip<-1, 1>},
    {"RIGHT_SHIFT", right_shift},
    {"ROUND", plain<Round>},
    {"RSQRT", plain<Rsqrt>},
    {"SELECT", choose<true>},
    {"SELECT_V2", choose<false>},
    {"SIGN", sign},
    {"SIN", plain<Sin>},
    {"SQRT", plain<Sqrt>},
    {"SQUARE", plain<Square>},
    {"SQUARED_DIFFERENCE", plain<SquaredDifference>},
    {"SUB", activated<Sub, schema::SubOptions>},
    {"TANH", plain<Tanh>},
});

}  // namespace

std::span<const Translator> elementwise_translators() { return translators; }

}  // namespace whimbrel::tflite
