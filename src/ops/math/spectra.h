#pragma once

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace whimbrel {

/// The whole frames of `length` in a signal, one every `hop`.
inline Dim count_frames(const Dim& samples, int64_t length, int64_t hop) {
  return max(samples + hop - length, 0) / hop;
}

/// From f32[...,n] to f32[...,bands,frames]: the magnitudes, to a power, of the Fourier transform
/// of each frame times the window. Band i sums the bins [first_bins[i], end_bins[i]), with the next
/// of the `weights`. Without any, each bin is a band. The audio transforms decompose into this.
struct Spectra {
  std::vector<double> window{};
  int64_t hop = 1;
  double power = 2;
  std::vector<int64_t> first_bins{};
  std::vector<int64_t> end_bins{};
  std::vector<double> weights{};
  WHIMBREL_OPERATOR(Spectra, window, hop, power, first_bins, end_bins, weights)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
  /// For devices without a Fourier transform: as products with its basis.
  Value decompose(Builder& builder, std::span<const Value> in) const;

  int64_t length() const { return std::ssize(window); }
  int64_t bins() const { return length() / 2 + 1; }
  int64_t bands() const { return first_bins.empty() ? bins() : std::ssize(first_bins); }
};

}  // namespace whimbrel
