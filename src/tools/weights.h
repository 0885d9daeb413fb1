#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "whimbrel/value.h"

namespace whimbrel::tools {

/// The f32 weights of a Conv or a MatMul, seen as [filters, inputs of one group, taps].
class Weights {
 public:
  explicit Weights(Node layer);

  int64_t filters() const { return filters_; }
  int64_t inputs() const { return inputs_; }
  int64_t taps() const { return taps_; }
  /// Of the kernel's last axis.
  int64_t width() const { return is_matrix_ ? 1 : shape_.back(); }
  int64_t dilation() const { return dilation_; }
  int64_t channels() const { return groups_ * inputs_; }
  /// The first of the data's channels that a filter reads.
  int64_t first_channel(int64_t filter) const { return filter / (filters_ / groups_) * inputs_; }
  std::span<const float> of(int64_t filter) const {
    return tensor_.values<float>().subspan(filter * inputs_ * taps_, inputs_ * taps_);
  }
  bool is_finite() const;

  /// For each channel, the sum of the squares of the weights that read it.
  std::vector<double> gains() const;
  /// For each filter, its largest magnitude once each channel's weights are times its factor.
  std::vector<float> peaks(std::span<const float> factors) const;

  /// From [filters, inputs * taps] to the operator's own layout.
  Tensor laid_out(const Tensor& rows) const;

 private:
  Extents shape_;
  bool is_matrix_;
  Tensor tensor_;
  int64_t groups_;
  int64_t filters_;
  int64_t inputs_;
  int64_t taps_;
  int64_t dilation_ = 1;
};

}  // namespace whimbrel::tools
