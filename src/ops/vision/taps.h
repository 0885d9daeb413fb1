#pragma once

// The weights of a filter along one axis of a picture. They are integers, so that every back end
// gives the same bits.

#include <cstdint>
#include <memory_resource>
#include <span>
#include <vector>

#include "ops/vision/framing.h"

namespace whimbrel::vision {

/// Output `before + i` is the sum over `length` inputs from `first[i]` on, times `weights_of(i)`.
/// `first` never falls, and all those inputs exist. The weights of an output add up to 2^bits.
/// The outputs before and after those of `first` are not filtered, but filled.
struct Taps {
  explicit Taps(std::pmr::memory_resource* memory) : first(memory), weights(memory) {}

  int64_t count() const { return std::ssize(first); }
  /// `length` is padded with a zero if it is odd, so that weights can be read in pairs.
  int64_t pitch() const { return length + length % 2; }
  const int16_t* weights_of(int64_t i) const { return &weights[i * pitch()]; }

  int64_t before = 0;
  int64_t length = 1;
  int bits = 14;
  std::pmr::vector<int32_t> first;
  std::pmr::vector<int16_t> weights;
};

/// For `framing.rows` or `framing.columns`.
Taps resize_taps(const Framing& framing, const Course& course, std::pmr::memory_resource* memory);

/// A kernel of odd length slid over an axis, which is mirrored at its first and last pixel.
Taps sliding_taps(std::span<const double> kernel, int64_t extent,
                  std::pmr::memory_resource* memory);

}  // namespace whimbrel::vision
