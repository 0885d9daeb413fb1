// Trigonometric and hyperbolic functions, remainders and bits, each as one formula.

#include <array>
#include <numbers>

#include "formats/formulas.h"
#include "formats/onnx/translation.h"
#include "ops/checks.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/numeric.h"

namespace whimbrel::onnx {
namespace {

template <Expression (*Define)(Element)>
Results of_one(Translation& t) {
  return t.add(Formula{Define(Expression::input(0))}, {t.input(0)});
}

template <Expression (*Define)(Element, Element)>
Results of_two(Translation& t) {
  return t.add(Formula{Define(Expression::input(0), Expression::input(1))},
               {t.input(0), t.input(1)});
}

// The forms below lose no digits near zero, and overflow only where their results do.

Expression tangent(Element x) { return sin(x) / cos(x); }
Expression arcsine(Element x) { return atan(x / sqrt((1 - x) * (1 + x))); }
Expression arccosine(Element x) { return 2 * atan(sqrt((1 - x) / (1 + x))); }
Expression exp_minus_one(Element x) { return tanh(x * 0.5) * (exp(x) + 1); }

Expression hyperbolic_cosine(Element x) {
  const Expression root = exp(abs(x) * 0.5);
  return root * 0.5 * root + 0.5 / root / root;
}

Expression hyperbolic_sine(Element x) { return tanh(x) * hyperbolic_cosine(x); }

// Far from zero, both area functions are log(2x) in every precision.
Expression area(Element x, Element near_zero) {
  return select(x < 1e9, log1p(near_zero), log(x) + std::numbers::ln2);
}

Expression area_sine(Element x) {
  const Expression size = abs(x);
  const Expression result = area(size, size + x * x / (1 + sqrt(1 + x * x)));
  return select(x < 0, -result, result);
}

Expression area_cosine(Element x) { return area(x, x - 1 + sqrt(x - 1) * sqrt(x + 1)); }
Expression area_tangent(Element x) { return 0.5 * (log1p(x) - log1p(-x)); }

Results modulo(Translation& t) {
  const bool of_floats = is_float(t.input(0).dtype());
  const Expression a = Expression::input(0);
  const Expression b = Expression::input(1);
  const auto formula = t.flag("fmod") ? remainder_of : floor_modulo;
  return t.add(Formula{formula(a, b, of_floats)}, {t.input(0), t.input(1)});
}

template <Results (*Translate)(Translation&)>
Results on_integers(Translation& t) {
  require_integer(t.input(0).type(), "an input");
  return Translate(t);
}

Results shift(Translation& t) {
  t.required("direction", AttributeProto::Type::text);
  return t.choice("direction", {"LEFT", "RIGHT"}) == 0 ? of_two<shift_left>(t)
                                                       : of_two<shift_right>(t);
}

Results bit_cast(Translation& t) { return t.add(BitCast{to_dtype(t.integer("to"))}, t.inputs()); }

constexpr auto translators = std::to_array<Translator>({
    {"Acos", of_one<arccosine>},
    {"Acosh", of_one<area_cosine>},
    {"Asin", of_one<arcsine>},
    {"Asinh", of_one<area_sine>},
    {"Atan", of_one<atan>},
    {"Atanh", of_one<area_tangent>},
    {"BitCast", bit_cast},
    {"BitShift", on_integers<shift>},
    {"BitwiseAnd", of_two<bit_and>},
    {"BitwiseNot", on_integers<of_one<bit_not>>},
    {"BitwiseOr", of_two<bit_or>},
    {"BitwiseXor", of_two<bit_xor>},
    {"Cosh", of_one<hyperbolic_cosine>},
    {"Expm1", of_one<exp_minus_one>},
    {"Log1p", of_one<log1p>},
    {"Mod", modulo},
    {"Sinh", of_one<hyperbolic_sine>},
    {"Tan", of_one<tangent>},
});

}  // namespace

std::span<const Translator> functions_translators() { return translators; }

}  // namespace whimbrel::onnx
