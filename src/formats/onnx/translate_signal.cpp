// Windows, Fourier transforms and mel filters.

#include <array>
#include <numbers>

#include "formats/onnx/idioms.h"
#include "whimbrel/ops/numeric.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

// The sum of cosines a - b cos(phase) + c cos(2 phase).
Value window(Translation& t, double a, double b, double c) {
  const Expression period =
      cast(Expression::input(1), DType::f64) - (t.flag("periodic", true) ? 0 : 1);
  const Expression phase = 2 * std::numbers::pi * cast(Expression::input(0), DType::f64) / period;
  const Value size = t.as_scalar(t.input(0));
  return t.cast(
      t.add(Formula{a - b * cos(phase) + c * cos(2 * phase)}, {count_along(t, size), size}),
      dtype_attribute(t, "output_datatype", DType::f32));
}

Results blackman(Translation& t) { return window(t, 0.42, 0.5, 0.08); }
Results hann(Translation& t) { return window(t, 0.5, 0.5, 0); }

Results hamming(Translation& t) {
  if (t.opset() < 29) return window(t, 25.0 / 46, 21.0 / 46, 0);
  return window(t, t.number("alpha", 0.54F), t.number("beta", 0.46F), 0);
}

Results dft(Translation& t) {
  const WithAxes op{Dft{.inverse = t.flag("inverse"), .one_sided = t.flag("onesided")}};
  const Value axis = t.opset() < 20 ? t.list({t.integer("axis", 1)}) : t.optional_input(2);
  return add_with_axes(t, op, {t.input(0), t.optional_input(1)}, axis ? axis : t.list({-2}));
}

// PyTorch exports real signals without their last axis.
Results stft(Translation& t) {
  const Value given = t.input(0);
  const Value signal =
      known_rank(given) == 2 ? t.add(Unsqueeze{{2}}, {t.widened(given)}) : t.widened(given);
  require(known_rank(signal) == 3, "the signal {} must have three axes", given.type());
  const Value weights = t.optional_input(2);
  Value length = t.optional_input(3);
  if (!length) length = weights ? extent_of(t, weights, 0) : extent_of(t, signal, 1);
  length = t.as_scalar(as_indices(t, length));

  const Value room = t.add(Sub{}, {t.as_scalar(extent_of(t, signal, 1)), length});
  const Value starts = t.add(Range{}, {t.scalar(0, room), t.add(Add{}, {room, t.scalar(1, room)}),
                                       t.as_scalar(as_indices(t, t.input(1)))});
  const Value places = t.add(Add{}, {laid_along(t, starts, 0, 2), count_along(t, length)});
  Value frames = t.add(Gather{1}, {signal, places});
  if (weights) frames = t.add(Mul{}, {frames, laid_along(t, t.widened(weights), 0, 2)});
  return t.cast(t.add(Dft{.one_sided = t.flag("onesided", true)}, {frames}), given.dtype());
}

// Triangles between bins that are evenly spaced in log(1 + hertz / 700).
Results mel_weight_matrix(Translation& t) {
  std::vector<Value> arguments(5);
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = t.as_scalar(t.cast(t.input(i), DType::f64));
  const Value length = as_indices(t, t.input(1));
  const Value bins = t.add(Formula{Expression::input(0) / 2 + 1}, {length});
  arguments.push_back(count_along(t, t.input(0)));
  arguments.push_back(count_along(t, bins, 0, 2));

  const auto input = Expression::input;
  const Expression low = log1p(input(3) / 700);
  const Expression step = (log1p(input(4) / 700) - low) / (input(0) + 2);
  const auto corner = [&](double offset) {
    const Expression hertz = 700 * (exp((cast(input(5), DType::f64) + offset) * step + low) - 1);
    return floor((input(1) + 1) * hertz / input(2));
  };
  const Expression bin = cast(input(6), DType::f64);
  const Expression peak = corner(1);
  const Expression foot = select(bin < peak, corner(0), corner(2));
  const Expression weight = select(equal(bin, peak), 1, maximum((bin - foot) / (peak - foot), 0));
  // On a side without width, the slope is infinite.
  return t.cast(t.add(Formula{select(weight <= 1, weight, 0)}, arguments),
                dtype_attribute(t, "output_datatype", DType::f32));
}

constexpr auto translators = std::to_array<Translator>({
    {"BlackmanWindow", blackman},
    {"DFT", dft},
    {"HammingWindow", hamming},
    {"HannWindow", hann},
    {"MelWeightMatrix", mel_weight_matrix},
    {"STFT", stft},
});

}  // namespace

std::span<const Translator> signal_translators() { return translators; }

}  // namespace whimbrel::onnx
