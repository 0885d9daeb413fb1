// Spectrogram and Mel: a window and a bank of filters for Spectra.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/check.h"
#include "ops/audio/clip.h"
#include "ops/audio/framing.h"
#include "ops/math/spectra.h"
#include "whimbrel/graph.h"

namespace whimbrel::audio {
namespace {

constexpr int64_t max_bands = 4096;

Spectrogram spectrogram_of(const Mel& op) {
  return {op.fft_size, op.hop,        op.window_length, op.window, op.padding,
          op.power,    op.normalized, op.sample_rate,   op.stream};
}

Framing framing_of(const Spectrogram& op) {
  require_between(op.fft_size, 2, max_fft_size, "fft_size");
  require(op.window_length == 0 || (op.window_length >= 2 && op.window_length <= op.fft_size),
          "window_length must be from 2 to fft_size, {}, but is {}", op.fft_size, op.window_length);
  require(op.power > 0 && std::isfinite(op.power), "the power {} is not positive", op.power);
  const int64_t margin = op.padding == Padding::unpadded ? 0 : op.fft_size / 2;
  return {op.fft_size,    op.hop,   margin, margin, op.padding == Padding::reflect,
          op.sample_rate, op.stream};
}

std::vector<double> window_of(const Spectrogram& op) {
  constexpr std::array<std::array<double, 3>, 4> cosine_terms{
      {{0.5, 0.5, 0}, {0.54, 0.46, 0}, {0.42, 0.5, 0.08}, {1, 0, 0}}};
  const auto [a0, a1, a2] = cosine_terms.at(static_cast<size_t>(op.window));
  const int64_t length = op.window_length == 0 ? op.fft_size : op.window_length;
  std::vector<double> window(op.fft_size);
  for (int64_t i = 0; i < length; ++i) {
    const double angle =
        2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length);
    window[(op.fft_size - length) / 2 + i] = a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle);
  }
  if (op.normalized) {
    const double energy = std::inner_product(window.begin(), window.end(), window.begin(), 0.0);
    for (double& weight : window) weight /= std::sqrt(energy);
  }
  return window;
}

// Slaney's scale is linear up to 1 kHz, where it is 15, and then takes 27 steps to 6.4 kHz.
double mel_of(double hertz, MelScale scale) {
  if (scale == MelScale::htk) return std::log1p(hertz / 700);
  return hertz < 1000 ? hertz * 15 / 1000 : 15 + 27 * std::log(hertz / 1000) / std::log(6.4);
}

double hertz_of(double mel, MelScale scale) {
  if (scale == MelScale::htk) return 700 * std::expm1(mel);
  return mel < 15 ? mel * 1000 / 15 : 1000 * std::pow(6.4, (mel - 15) / 27);
}

double high_of(const Mel& op) {
  return op.high == 0 ? static_cast<double>(op.sample_rate) / 2 : op.high;
}

void add_filters(const Mel& op, Spectra& spectra) {
  const double low = mel_of(op.low, op.scale);
  const double step = (mel_of(high_of(op), op.scale) - low) / static_cast<double>(op.bands + 1);
  const auto corner = [&](int64_t i) {
    return hertz_of(low + step * static_cast<double>(i), op.scale);
  };
  const double spacing = static_cast<double>(op.sample_rate) / static_cast<double>(op.fft_size);
  const auto first_bin_above = [&](double hertz) {
    return std::min<int64_t>(static_cast<int64_t>(hertz / spacing), op.fft_size / 2) + 1;
  };
  for (int64_t band = 0; band < op.bands; ++band) {
    const double left = corner(band), peak = corner(band + 1), right = corner(band + 2);
    const double height = op.norm == MelNorm::area ? 2 / (right - left) : 1;
    spectra.first_bins.push_back(first_bin_above(left));
    spectra.end_bins.push_back(first_bin_above(right));
    for (int64_t bin = spectra.first_bins.back(); bin < spectra.end_bins.back(); ++bin) {
      const double hertz = static_cast<double>(bin) * spacing;
      const double share =
          std::min((hertz - left) / (peak - left), (right - hertz) / (right - peak));
      spectra.weights.push_back(height * std::max(share, 0.0));
    }
  }
}

std::vector<Type> infer_features(const Spectrogram& op, const Inputs& in, int64_t bands) {
  const Dim frames = framing_of(op).frame_count(in);
  return with_state({with_last(in[0], {bands, frames})}, op.stream, Framing::counter_count);
}

std::vector<Value> add_features(Builder& builder, std::span<const Value> in, const Spectrogram& op,
                                Spectra spectra) {
  spectra.window = window_of(op);
  spectra.hop = op.hop;
  spectra.power = op.power;
  const Node framed = builder.add_node(framing_of(op), {in.begin(), in.end()});
  std::vector<Value> results(framed.outputs().begin(), framed.outputs().end());
  results[0] = builder.add(std::move(spectra), {results[0]});
  return results;
}

}  // namespace

std::vector<Type> Spectrogram::takes() { return any_samples(); }

std::vector<Tensor> Spectrogram::initial_state() const {
  return stream_state(stream, Framing::counter_count);
}

std::vector<Type> Spectrogram::infer(const Inputs& in) const {
  return infer_features(*this, in, fft_size / 2 + 1);
}

std::vector<Value> Spectrogram::decompose(Builder& builder, std::span<const Value> in) const {
  return add_features(builder, in, *this, {});
}

std::vector<Type> Mel::takes() { return any_samples(); }

std::vector<Tensor> Mel::initial_state() const { return spectrogram_of(*this).initial_state(); }

std::vector<Type> Mel::infer(const Inputs& in) const {
  require_between(bands, 1, max_bands, "bands");
  require_sample_rate(sample_rate);
  require(low >= 0 && low < high_of(*this) && high <= max_sample_rate,
          "the bands cannot reach from {} to {} Hz", low, high_of(*this));
  return infer_features(spectrogram_of(*this), in, bands);
}

std::vector<Value> Mel::decompose(Builder& builder, std::span<const Value> in) const {
  Spectra spectra;
  add_filters(*this, spectra);
  return add_features(builder, in, spectrogram_of(*this), std::move(spectra));
}

}  // namespace whimbrel::audio
