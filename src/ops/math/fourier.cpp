// Powers of two use radix-2 butterflies. Bluestein's algorithm turns any other length into a
// convolution with a chirp, which transforms of a longer power of two compute.

#include "ops/math/fourier.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace whimbrel {

Complex root_of_unity(size_t k, size_t n) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n));
}

Fourier::Fourier(size_t length) {
  const size_t size = std::has_single_bit(length) ? length : std::bit_ceil(2 * length - 1);
  for (size_t k = 0; k < size / 2; ++k) roots_.push_back(root_of_unity(k, size));
  if (size == length) return;

  filter_.resize(size);
  work_.resize(size);
  for (size_t k = 0; k < length; ++k) {
    chirp_.push_back(root_of_unity(k * k % (2 * length), 2 * length));
    filter_[k] = filter_[(size - k) % size] = std::conj(chirp_[k]) / static_cast<double>(size);
  }
  transform_power_of_two(filter_);
}

void Fourier::transform(std::span<Complex> signal) {
  if (chirp_.empty()) return transform_power_of_two(signal);
  std::ranges::fill(work_, 0);
  for (size_t k = 0; k < signal.size(); ++k) work_[k] = signal[k] * chirp_[k];
  transform_power_of_two(work_);
  // Between conjugations, the forward transform is the inverse one.
  for (size_t k = 0; k < work_.size(); ++k) work_[k] = std::conj(work_[k] * filter_[k]);
  transform_power_of_two(work_);
  for (size_t k = 0; k < signal.size(); ++k) signal[k] = std::conj(work_[k]) * chirp_[k];
}

void Fourier::transform_power_of_two(std::span<Complex> x) const {
  const size_t size = x.size();
  for (size_t i = 1, reversed = 0; i < size; ++i) {
    reversed ^= size - (size >> (std::countr_zero(i) + 1));
    if (i < reversed) std::swap(x[i], x[reversed]);
  }
  for (size_t half = 1, stride = size / 2; half < size; half *= 2, stride /= 2) {
    for (size_t first = 0; first < size; first += 2 * half) {
      for (size_t k = 0; k < half; ++k) {
        const Complex turned = x[first + half + k] * roots_[k * stride];
        x[first + half + k] = x[first + k] - turned;
        x[first + k] += turned;
      }
    }
  }
}

}  // namespace whimbrel
