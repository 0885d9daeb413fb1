#include "ops/math/spectra.h"

#include <cmath>

#include "core/check.h"
#include "ops/math/fourier.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// Calls `visit(band, bin, weight)` for each weight of the filters.
template <class Visit>
void for_each_weight(const Spectra& op, const Visit& visit) {
  const double* weight = op.weights.data();
  for (int64_t band = 0; band < op.bands(); ++band) {
    if (op.first_bins.empty()) {
      visit(band, band, 1.0);
      continue;
    }
    for (int64_t bin = op.first_bins[band]; bin < op.end_bins[band]; ++bin) {
      visit(band, bin, *weight++);
    }
  }
}

}  // namespace

Type Spectra::infer(const Inputs& in) const {
  std::vector<Dim> dims = in[0].shape.dims();
  dims.back() = bands();
  dims.push_back(count_frames(in[0].shape.back(), length(), hop));
  return in[0].with_shape(dims);
}

void Spectra::evaluate(InTensors in, OutTensors out) const {
  const int64_t samples = in[0].shape().back();
  const int64_t frames = out[0].shape().back();
  Fourier fourier(length());
  std::vector<Complex> signal(length());
  std::vector<double> sums;
  for (int64_t line = 0; line < in[0].size() / samples; ++line) {
    for (int64_t frame = 0; frame < frames; ++frame) {
      const float* from = in[0].data<float>() + line * samples + frame * hop;
      for (int64_t i = 0; i < length(); ++i) signal[i] = from[i] * window[i];
      fourier.transform(signal);
      sums.assign(bands(), 0);
      for_each_weight(*this, [&](int64_t band, int64_t bin, double weight) {
        sums[band] += weight * std::pow(std::norm(signal[bin]), power / 2);
      });
      float* to = out[0].data<float>() + line * bands() * frames + frame;
      for (int64_t band = 0; band < bands(); ++band) {
        to[band * frames] = static_cast<float>(sums[band]);
      }
    }
  }
}

Value Spectra::decompose(Builder& builder, std::span<const Value> in) const {
  constexpr int64_t longest = 8192;
  if (length() > longest) {
    fail(ErrorCode::limit, "on this back end, a frame may have {} samples, not {}", longest,
         length());
  }
  const auto integer = [&](int64_t number) { return builder.constant(Tensor::scalar(number)); };
  const Value samples = builder.add(Squeeze{}, {builder.add(ShapeOf{-1}, {in[0]})});
  const Value starts = builder.add(
      Range{}, {integer(0), builder.add(Sub{}, {samples, integer(length() - 1)}), integer(hop)});
  const Value offsets = builder.add(Range{}, {integer(0), integer(length()), integer(1)});
  const Value places = builder.add(Add{}, {builder.add(Unsqueeze{{1}}, {offsets}), starts});
  const Value frames = builder.add(Gather{-1}, {in[0], places});

  const auto project = [&](int part) {
    Tensor basis(DType::f32, {bins(), length()});
    auto* to = basis.data<float>();
    for (int64_t bin = 0; bin < bins(); ++bin) {
      for (int64_t i = 0; i < length(); ++i) {
        const Complex root = root_of_unity(bin * i % length(), length());
        *to++ = static_cast<float>(window[i] * (part == 0 ? root.real() : root.imag()));
      }
    }
    return builder.add(MatMul{}, {builder.constant(basis), frames});
  };
  const Expression real = Expression::input(0), imaginary = Expression::input(1);
  const Expression energy = real * real + imaginary * imaginary;
  const Value levels =
      builder.add(Formula{power == 2 ? energy : pow(energy, power / 2)}, {project(0), project(1)});
  if (first_bins.empty()) return levels;

  Tensor filters = Tensor::zeros(DType::f32, {bands(), bins()});
  for_each_weight(*this, [&](int64_t band, int64_t bin, double weight) {
    filters.data<float>()[band * bins() + bin] = static_cast<float>(weight);
  });
  return builder.add(MatMul{}, {builder.constant(filters), levels});
}

}  // namespace whimbrel
