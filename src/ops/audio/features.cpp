// What follows a spectrogram, and the features that are whole chains.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/check.h"
#include "ops/audio/clip.h"
#include "ops/checks.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::audio {
namespace {

constexpr int64_t whisper_rate = 16000;
constexpr int64_t whisper_samples = 30 * whisper_rate;
constexpr int64_t whisper_hop = 160;
constexpr int64_t whisper_frames = whisper_samples / whisper_hop;

std::vector<Type> any_features() { return {{DType::f32, {Dim::unknown(), Dim::unknown()}}}; }

void require_features(const Type& type, size_t min_rank) {
  require(type.dtype == DType::f32 && type.rank() >= min_rank,
          "expected features, f32[...,bands,frames], but found {}", type);
}

Expression log10_above(const Expression& x, double floor) {
  return log(maximum(x, floor)) * std::numbers::log10e;
}

Mel mel_of(const Mfcc& op) {
  return {.bands = op.bands,
          .sample_rate = op.sample_rate,
          .fft_size = op.fft_size,
          .hop = op.hop,
          .window_length = op.window_length,
          .padding = op.padding,
          .low = op.low,
          .high = op.high,
          .scale = op.scale,
          .norm = op.norm};
}

Mel mel_of(const WhisperLogMel& op) {
  return {op.bands, whisper_rate, 400, whisper_hop, 0, Window::hann, Padding::reflect};
}

}  // namespace

std::vector<Type> Decibels::takes() { return any_features(); }

Type Decibels::infer(const Inputs& in) const {
  require_features(in[0], 0);
  require(range >= 0 && reference >= 0 && std::isfinite(range + reference),
          "the range {} and the reference {} must be finite, and not negative", range, reference);
  require(floor > 0 && std::isnormal(static_cast<float>(floor)),
          "the floor {} is not a positive f32", floor);
  if (range > 0 || reference == 0) {
    require_whole_clip(in, 1, ": set `range` to 0, with a fixed `reference`");
  }
  return in[0];
}

Value Decibels::decompose(Builder& builder, std::span<const Value> in) const {
  const double factor = amplitude ? 20 : 10;
  const double least = amplitude ? std::sqrt(floor) : floor;
  const auto level = [&](const Expression& x) { return factor * log10_above(x, least); };
  const Expression x = Expression::input(0);
  const Value size = amplitude ? builder.add(Abs{}, {in[0]}) : in[0];
  const double fixed_zero = factor * std::log10(std::max(reference, least));
  if (range == 0 && reference > 0) return builder.add(Formula{level(x) - fixed_zero}, {size});

  const Value top = builder.add(Formula{level(x)}, {builder.add(Reduce{Reduction::max}, {size})});
  const Expression peak = Expression::input(1);
  const Expression limited = range > 0 ? maximum(level(x), peak - range) : level(x);
  return builder.add(Formula{limited - (reference > 0 ? fixed_zero : peak)}, {size, top});
}

std::vector<Type> Cepstrum::takes() { return any_features(); }

Type Cepstrum::infer(const Inputs& in) const {
  require_features(in[0], 2);
  Shape shape = in[0].shape;
  Dim& bands = shape[shape.rank() - 2];
  require_between(coefficients, 1, bands.is_constant() ? bands.value() : max_fft_size,
                  "coefficients");
  bands = coefficients;
  return in[0].with_shape(shape);
}

// The basis is computed in the graph, because the number of bands may be known only at run time.
Value Cepstrum::decompose(Builder& builder, std::span<const Value> in) const {
  const auto integer = [&](int64_t number) { return builder.constant(Tensor::scalar(number)); };
  const auto count_to = [&](Value end) {
    return builder.add(Range{}, {integer(0), end, integer(1)});
  };
  const Value bands = builder.add(Squeeze{}, {builder.add(ShapeOf{-2, -1}, {in[0]})});
  const Value rows = builder.add(Unsqueeze{{1}}, {count_to(integer(coefficients))});

  // The angle is reduced in integers, where that is exact.
  const Expression k = Expression::input(0), band = Expression::input(1), n = Expression::input(2);
  const Expression turns = k * (2 * band + 1);
  const Expression count = cast(n, DType::f32);
  const Expression angle =
      cast(turns - turns / (4 * n) * (4 * n), DType::f32) * (std::numbers::pi / 2) / count;
  const Expression scale = sqrt(select(equal(k, 0), 1 / count, 2 / count));
  const Value basis = builder.add(Formula{scale * cos(angle)}, {rows, count_to(bands), bands});
  return builder.add(MatMul{}, {basis, in[0]});
}

std::vector<Type> Mfcc::takes() { return any_samples(); }

Type Mfcc::infer(const Inputs& in) const {
  require_whole_clip(in, flush_input, ": use `mel stream | decibels range=0 | cepstrum`");
  const Descriptor mel{mel_of(*this).infer(in)[0]};
  const Descriptor* const inputs[] = {&mel};
  return Cepstrum{coefficients}.infer(Inputs(inputs));
}

Value Mfcc::decompose(Builder& builder, std::span<const Value> in) const {
  const Value mel = builder.add(mel_of(*this), {in.begin(), in.end()});
  return builder.add(Cepstrum{coefficients}, {builder.add(Decibels{}, {mel})});
}

std::vector<Type> Deltas::takes() { return any_features(); }

Type Deltas::infer(const Inputs& in) const {
  require_features(in[0], 1);
  require_whole_clip(in, 1);
  require(order == 1 || order == 2, "the order must be 1 or 2, but is {}", order);
  require(width >= 3 && width % 2 == 1 && width < 1024,
          "the width must be odd, from 3 to 1023, but is {}", width);
  require(ends == Ends::replicate || !is_negative(in[0].shape.back() - width),
          "a width of {} needs as many frames, but found {}", width, in[0]);
  return in[0];
}

// The weights are the polynomial of this order that is orthogonal to the lower ones.
void Deltas::evaluate(InTensors in, OutTensors out) const {
  const int64_t half = width / 2;
  const auto shape = [&](int64_t offset) {
    return static_cast<double>(order == 1 ? offset : 3 * offset * offset - half * (half + 1));
  };
  double gain = 0;
  for (int64_t offset = -half; offset <= half; ++offset) gain += shape(offset) * shape(offset);
  gain = (order == 1 ? 1 : 6) / gain;

  const int64_t frames = in[0].shape().back();
  const int64_t margin = ends == Ends::fit ? half : 0;
  auto* to = out[0].data<float>();
  for (int64_t line = 0; line < in[0].size() / frames; ++line) {
    const float* from = in[0].data<float>() + line * frames;
    for (int64_t frame = 0; frame < frames; ++frame) {
      const int64_t middle = std::clamp(frame, margin, frames - 1 - margin);
      double sum = 0;
      for (int64_t offset = -half; offset <= half; ++offset) {
        sum += shape(offset) * from[std::clamp<int64_t>(middle + offset, 0, frames - 1)];
      }
      *to++ = static_cast<float>(gain * sum);
    }
  }
}

std::vector<Type> WhisperLogMel::takes() { return any_samples(); }

Type WhisperLogMel::infer(const Inputs& in) const {
  require_whole_clip(in, flush_input);
  return with_last(mel_of(*this).infer(in)[0], {whisper_frames});
}

Value WhisperLogMel::decompose(Builder& builder, std::span<const Value> in) const {
  const Value clip =
      builder.add(Pad{whisper_samples, truncate, whisper_rate}, {in.begin(), in.end()});
  const Value mel = builder.add(Slice{{-1}}, {builder.add(mel_of(*this), {clip}),
                                              builder.integers({0}), builder.integers({-1})});
  const Expression level = log10_above(Expression::input(0), 1e-10);
  const Value lowest =
      builder.add(Formula{level - 8}, {builder.add(Reduce{Reduction::max, {-2, -1}}, {mel})});
  return builder.add(Formula{(maximum(level, Expression::input(1)) + 4) * 0.25}, {mel, lowest});
}

}  // namespace whimbrel::audio
