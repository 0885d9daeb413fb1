// Fourier transforms and complex numbers.

#include <array>

#include "formats/tflite/translation.h"
#include "whimbrel/ops/numeric.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tflite {
namespace {

// Converters write a transform of one axis as one of a single row.
Results real_fft(Translation& t) {
  const Value lengths = as_indices(t, t.input(1));
  const auto length = [&](int64_t entry) {
    return t.as_scalar(t.add(Gather{}, {lengths, t.list({entry})}));
  };
  const Value signal = t.add(Unsqueeze{{-1}}, {t.input(0)});
  const int64_t rank = known_rank(signal);
  require(rank >= 3, "the signal {} must have at least two axes", t.input(0).type());
  const Value rows = t.add(Dft{.one_sided = true}, {signal, length(1)});
  const Value height = length(0);
  if (signal.shape()[rank - 3] == 1 && height.constant() && height.constant().integer_at(0) == 1) {
    return rows;
  }
  return t.add(Dft{.axis = -3}, {rows, height});
}

template <int64_t Part>
Value part_of(Translation& t) {
  require(is_complex(t.input_tensor(0)), "{} must be complex", describe(t.input_tensor(0)));
  return t.add(Gather{-1}, {t.input(0), t.builder().constant(Tensor::scalar(Part))});
}

template <int64_t Part>
Results part(Translation& t) {
  return part_of<Part>(t);
}

// In f64, where the squares cannot overflow.
Results magnitude(Translation& t) {
  const Expression real = cast(Expression::input(0), DType::f64);
  const Expression imaginary = cast(Expression::input(1), DType::f64);
  return t.add(Formula{cast(sqrt(real * real + imaginary * imaginary), t.input(0).dtype())},
               {part_of<0>(t), part_of<1>(t)});
}

constexpr auto translators = std::to_array<Translator>({
    {"COMPLEX_ABS", magnitude},
    {"IMAG", part<1>},
    {"REAL", part<0>},
    {"RFFT2D", real_fft},
});

}  // namespace

std::span<const Translator> signal_translators() { return translators; }

}  // namespace whimbrel::tflite
