// The random operators. Each makes its distribution from uniform f64 numbers.

#include <array>
#include <bit>
#include <numbers>

#include "formats/onnx/idioms.h"
#include "whimbrel/ops/numeric.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

// A node that needs two independent tensors asks for parts 0 and 1.
Value uniform_numbers(Translation& t, Value shape, int64_t part = 0) {
  const auto seed = std::bit_cast<uint32_t>(static_cast<float>(t.number("seed", 0)));
  return t.add(Random{part << 32 | seed}, {t.input(t.node().inputs.size() - 1), shape});
}

Value uniform(Translation& t, Value shape) {
  const double low = t.number("low", 0);
  return t.add(Formula{low + (t.number("high", 1) - low) * Expression::input(0)},
               {uniform_numbers(t, shape)});
}

// The transform of Box and Muller.
Value normal(Translation& t, Value shape) {
  const Expression standard =
      sqrt(-2 * log(Expression::input(0))) * cos(2 * std::numbers::pi * Expression::input(1));
  return t.add(Formula{t.number("mean", 0) + t.number("scale", 1) * standard},
               {uniform_numbers(t, shape, 0), uniform_numbers(t, shape, 1)});
}

Value bernoulli(Translation& t, Value shape) {
  return t.add(Less{}, {uniform_numbers(t, shape), t.cast(t.input(0), DType::f64)});
}

template <Value (*Draw)(Translation&, Value)>
Results of_shape(Translation& t) {
  const Value shape = t.list(t.required("shape", AttributeProto::Type::integers).integers);
  return t.cast(Draw(t, shape), dtype_attribute(t, "dtype", DType::f32));
}

template <Value (*Draw)(Translation&, Value)>
Results like_input(Translation& t) {
  const Value x = t.input(0);
  return t.cast(Draw(t, t.add(ShapeOf{}, {x})), dtype_attribute(t, "dtype", x.dtype()));
}

// With Gumbel noise added, the largest logit is that of a class drawn by the softmax.
Results multinomial(Translation& t) {
  const Value x = t.input(0);
  require(known_rank(x) == 2, "the input {} must have two axes", x.type());
  const Value shape = t.add(
      Concat{}, {extent_of(t, x, 0), t.list({t.integer("sample_size", 1)}), extent_of(t, x, 1)});
  const Formula add_noise{cast(Expression::input(0), DType::f64) - log(-log(Expression::input(1)))};
  const Value scores = t.add(add_noise, {t.add(Unsqueeze{{1}}, {x}), uniform_numbers(t, shape)});
  return t.cast(t.add(Squeeze{{2}}, {t.add(ArgExtreme{2}, {scores})}),
                dtype_attribute(t, "dtype", DType::i32));
}

constexpr auto translators = std::to_array<Translator>({
    {"Bernoulli", like_input<bernoulli>},
    {"Multinomial", multinomial},
    {"RandomNormal", of_shape<normal>},
    {"RandomNormalLike", like_input<normal>},
    {"RandomUniform", of_shape<uniform>},
    {"RandomUniformLike", like_input<uniform>},
});

}  // namespace

std::span<const Translator> random_translators() { return translators; }

}  // namespace whimbrel::onnx
