#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "core/claimed_memory.h"

namespace whimbrel {

using Complex = std::complex<double>;

/// The k-th of n clockwise steps around the unit circle.
Complex root_of_unity(size_t k, size_t n);

/// The forward Fourier transform of one length, which may be any, in O(n log n).
class Fourier {
 public:
  explicit Fourier(size_t length);

  void transform(std::span<Complex> signal);

 private:
  void transform_power_of_two(std::span<Complex> x) const;

  std::pmr::vector<Complex> roots_{claimed_memory()};
  // For the other lengths:
  std::pmr::vector<Complex> chirp_{claimed_memory()};
  std::pmr::vector<Complex> filter_{claimed_memory()};
  std::pmr::vector<Complex> work_{claimed_memory()};
};

}  // namespace whimbrel
