#pragma once

// The arguments of the Fourier kernels: plain data, like those in kernels.h.
//
// They transform one signal in each lane of a vector. So the butterflies are those of scalar code,
// with no shuffles, and every length with small factors runs at the full width.

#include <cstdint>

namespace whimbrel::cpu {

struct Fft {
  static constexpr int max_radix = 31;

  /// Of complex points. A point is a vector of real parts, then one of imaginary parts.
  int64_t points;
  /// Whether the points are pairs of neighbours in a real signal of twice that length.
  bool is_packed;
  /// The bins that are wanted, from the first. If it is packed, one more than the points.
  int64_t bins;
  /// Their product is `points`. Each is 4 or a prime, and a 0 follows the last.
  const int* radices;
  /// The 2 * points clockwise steps around the unit circle, as cosine and sine.
  const float* roots;
  /// Where the butterflies leave each bin.
  const int32_t* places;
};

/// The operator Spectra. A frame is twice as long as `fft.points` if that is packed.
struct SpectraJob {
  Fft fft;
  const float* window;
  int64_t hop;
  float power;
  int64_t filters;  // 0 to give the bins themselves
  const int64_t* first_bins;
  const int64_t* end_bins;
  const float* weights;
};

}  // namespace whimbrel::cpu
