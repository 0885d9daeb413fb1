#include "tools/weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tools {
namespace {

constexpr float largest_integer = 127;

Tensor transposed(const Tensor& matrix) { return evaluate(Transpose{{1, 0}}, {matrix})[0]; }

// Adding this leaves no bits for a fraction, and unlike a call of nearbyint it can be vectorised.
float rounded(float steps) {
  constexpr float shifter = 0x1.8p23F;
  return (std::min(std::max(steps, -largest_integer), largest_integer) + shifter) - shifter;
}

// Neighbouring pixels are much alike, so it is the sum of a kernel's errors that reaches the
// result. The weights nearest to a tie are rounded the other way until that is under half a step.
void balance(std::span<const float> exact, std::span<float> integers) {
  float excess = 0;
  for (size_t tap = 0; tap < exact.size(); ++tap) excess += integers[tap] - exact[tap];
  for (size_t round = 0; round < exact.size() && std::abs(excess) > 0.5F; ++round) {
    const float direction = excess > 0 ? 1 : -1;
    const auto error = [&](size_t tap) { return direction * (integers[tap] - exact[tap]); };
    size_t chosen = 0;
    for (size_t tap = 1; tap < exact.size(); ++tap)
      chosen = error(tap) > error(chosen) ? tap : chosen;
    if (std::abs(integers[chosen] - direction) > largest_integer) return;
    integers[chosen] -= direction;
    excess -= direction;
  }
}

}  // namespace

Weights::Weights(Node layer)
    : shape_(layer.input(1).constant().shape()),
      is_matrix_(!layer.op().is<Conv>()),
      tensor_(is_matrix_ ? transposed(layer.input(1).constant()) : layer.input(1).constant()),
      groups_(is_matrix_ ? 1 : layer.op().as<Conv>()->groups),
      filters_(tensor_.shape()[0]),
      inputs_(tensor_.shape()[1]),
      taps_(tensor_.shape().product(2)) {}

bool Weights::is_finite() const {
  return std::ranges::all_of(tensor_.values<float>(), [](float x) { return std::abs(x) < 1e12F; });
}

std::vector<double> Weights::gains() const {
  std::vector<double> sums(channels());
  for (int64_t filter = 0; filter < filters_; ++filter) {
    const float* next = of(filter).data();
    double* own = sums.data() + first_channel(filter);
    for (int64_t input = 0; input < inputs_; ++input) {
      for (int64_t tap = 0; tap < taps_; ++tap, ++next) own[input] += *next * *next;
    }
  }
  return sums;
}

std::vector<float> Weights::peaks(std::span<const float> factors) const {
  std::vector<float> spread(channels() * taps_);
  for (size_t i = 0; i < spread.size(); ++i) spread[i] = factors[i / taps_];
  std::vector<float> list(filters_);
  for (int64_t filter = 0; filter < filters_; ++filter) {
    const std::span<const float> own = of(filter);
    const float* factor = spread.data() + first_channel(filter) * taps_;
    // The bits of magnitudes are in their order, and a maximum of integers can be vectorised.
    int32_t peak = 0;
    for (size_t i = 0; i < own.size(); ++i)
      peak = std::max(peak, std::bit_cast<int32_t>(std::abs(own[i] * factor[i])));
    list[filter] = std::bit_cast<float>(peak);
  }
  return list;
}

Tensor Weights::laid_out(const Tensor& rows) const {
  return is_matrix_ ? transposed(rows) : rows.reshaped(shape_);
}

RoundedWeights round_weights(const Weights& weights, std::span<const float> steps,
                             std::span<const float> means, std::span<const double> least_scales) {
  const int64_t taps = weights.taps();
  const int64_t length = weights.inputs() * taps;
  const std::vector<float> peaks = weights.peaks(steps);
  Tensor rows(DType::i8, {weights.filters(), length});
  RoundedWeights result;
  std::vector<float> exact(length);
  std::vector<float> integers(length);
  for (int64_t filter = 0; filter < weights.filters(); ++filter) {
    const double scale =
        std::max<double>({peaks[filter] / largest_integer, least_scales[filter], 1e-30});
    const int64_t first = weights.first_channel(filter);
    const float* own = weights.of(filter).data();
    const auto inverse = static_cast<float>(1 / scale);
    for (int64_t input = 0, i = 0; input < weights.inputs(); ++input) {
      for (const int64_t end = i + taps; i < end; ++i)
        exact[i] = own[i] * steps[first + input] * inverse;
    }
    std::ranges::transform(exact, integers.begin(), rounded);
    double drift = 0;
    for (int64_t input = 0, i = 0; input < weights.inputs(); ++input) {
      if (taps > 1)
        balance(std::span(exact).subspan(i, taps), std::span(integers).subspan(i, taps));
      for (const int64_t end = i + taps; i < end; ++i)
        drift += (exact[i] - integers[i]) * means[first + input];
    }
    std::ranges::copy(integers, rows.data<int8_t>() + filter * length);
    result.scales.push_back(scale);
    result.corrections.push_back(drift * scale);
  }
  result.integers = weights.laid_out(rows);
  return result;
}

}  // namespace whimbrel::tools
