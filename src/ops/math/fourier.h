#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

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

  std::vector<Complex> roots_;
  // For the other lengths:
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
  std::vector<Complex> work_;
};

}  // namespace whimbrel
