#pragma once

// How a layer's data varies together, which tells which errors of its weights cancel.

#include <cstdint>
#include <span>
#include <vector>

namespace whimbrel::tools {

/// to += factor * from, for `count` rounded up to a multiple of 16. They must not overlap.
inline void add_multiple(float* __restrict to, const float* __restrict from, float factor,
                         int64_t count) {
  // A loop of fixed length is vectorised without being asked.
  for (; count > 0; count -= 16, to += 16, from += 16) {
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i) to[i] += factor * from[i];
  }
}

class Covariance {
 public:
  /// Channels are compared only within blocks of this many. Larger ones need more samples.
  static constexpr int64_t block = 256;

  explicit Covariance(int64_t channels);

  /// Learns from a few of a run's rows.
  void add(std::span<const float> rows, std::span<const float> means);

  /// Of two channels of one block.
  double between(int64_t a, int64_t b) const;
  /// The correlation of a row with the next, from 0 to 1.
  double likeness_of_neighbours() const;

 private:
  int64_t channels_;
  double rows_ = 0;
  std::vector<float> products_;  // of each channel with those of its block, up to itself
  std::vector<double> squared_changes_;
};

}  // namespace whimbrel::tools
