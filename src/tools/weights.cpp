#include "tools/weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/shape/transpose.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel::tools {

Weights::Weights(Node layer)
    : shape_(layer.input(1).constant().shape()),
      is_matrix_(!layer.op().is<Conv>()),
      tensor_(is_matrix_ ? transposed(layer.input(1).constant(), of_matrices(2))
                         : layer.input(1).constant()),
      groups_(is_matrix_ ? 1 : layer.op().as<Conv>()->groups),
      filters_(tensor_.shape()[0]),
      inputs_(tensor_.shape()[1]),
      taps_(tensor_.shape().product(2)) {
  if (const auto* conv = layer.op().as<Conv>(); conv != nullptr && !conv->dilations.empty())
    dilation_ = conv->dilations.back();
}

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
  return is_matrix_ ? transposed(rows, of_matrices(2)) : rows.reshaped(shape_);
}

}  // namespace whimbrel::tools
