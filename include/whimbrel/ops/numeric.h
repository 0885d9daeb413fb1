#pragma once

// Running totals, determinants, Fourier transforms, random numbers and bits.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

enum class Accumulation : uint8_t { sum, product, log_sum_exp };

/// Running totals. Inputs: data and the axis. `exclusive` leaves each element out of its own total,
/// and `reverse` starts from the end.
struct Cumulative {
  Accumulation accumulation = Accumulation::sum;
  bool exclusive = false;
  bool reverse = false;
  WHIMBREL_OPERATOR(Cumulative, accumulation, exclusive, reverse)

  static constexpr Traits traits{.min_inputs = 2};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// Of each square matrix on the last two axes.
struct Determinant {
  WHIMBREL_OPERATOR(Determinant)

  static constexpr Traits traits{};
  static Type infer(const Inputs& in);
  static std::vector<Datum> compute(std::span<const Datum> in);
};

/// NumPy's fft and ifft or, if `one_sided`, rfft and irfft. The last axis holds a real part and
/// perhaps an imaginary one. Inputs: data and, optionally, the length of the signal.
struct Dft {
  int64_t axis = -2;
  bool inverse = false;
  bool one_sided = false;
  WHIMBREL_OPERATOR(Dft, axis, inverse, one_sided)

  static constexpr Traits traits{.max_inputs = 2, .shape_inputs = {1}};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// f64 numbers that are uniform between 0 and 1, and never either. Inputs: an integer that counts
/// the draws, and a shape. The same seed and count give the same numbers.
struct Random {
  int64_t seed = 0;
  WHIMBREL_OPERATOR(Random, seed)

  static constexpr Traits traits{.min_inputs = 2, .shape_inputs = {1}, .any_rank = true};
  static Type infer(const Inputs& in);
  void evaluate(InTensors in, OutTensors out) const;
};

/// The same bits as another type of the same width. Any byte but 0 becomes true.
struct BitCast {
  DType to = DType::f32;
  WHIMBREL_OPERATOR(BitCast, to)

  static constexpr Traits traits{.any_rank = true};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
