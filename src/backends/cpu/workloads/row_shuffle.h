#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/kernels/tensors.h"

namespace whimbrel::cpu {

/// The taps of a `Blend` of single floats, regrouped so that they run on whole vectors.
class RowShuffle {
 public:
  /// Nothing if an output has no taps, or if they lie too far apart to share vectors.
  static std::optional<RowShuffle> of(const Kernels& kernels, int64_t inputs,
                                      std::span<const Blend::Tap> taps,
                                      std::span<const int64_t> starts);

  void run(const float* in, int64_t rows, float* out) const;

 private:
  const Kernels* kernels_ = nullptr;
  int64_t inputs_ = 0;
  int64_t outputs_ = 0;
  std::vector<Shuffle::Term> terms_;
  std::vector<int64_t> offsets_;
  std::vector<int64_t> starts_{0};
};

}  // namespace whimbrel::cpu
