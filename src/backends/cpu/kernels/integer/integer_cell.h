#pragma once

// The arguments of the kernel for an integer LSTM's gates: plain data, for the reason in kernels.h.

#include <cstdint>

namespace whimbrel::cpu {

/// A FixedPoint.
struct Rescaling {
  int32_t multiplier = 0;
  int32_t shift = 0;
};

/// A GateStatistics.
struct Standardizing {
  int32_t mean = 0;
  Rescaling inverse_deviation{};
};

/// All but the products of one step of an IntegerRecurrence. Its lists have `pitch` entries.
struct IntegerCell {
  /// Of which `pitch` is a multiple.
  static constexpr int64_t granule = 32;

  struct Gate {
    Rescaling products, state, peephole, norm;
    const int16_t* peepholes = nullptr;
    const int16_t* norm_scales = nullptr;
    const int32_t* norm_biases = nullptr;
    double norm_scale = 0;
  };

  int64_t width = 0;
  int64_t pitch = 0;
  int gate_count = 4;  // the last three are forget, candidate and output
  Gate gates[4];
  bool joins_sums = false;
  Standardizing (*standardize)(const int16_t* sums, int64_t count, double norm_scale) = nullptr;

  int memory_bits = 0;
  int32_t memory_low = INT16_MIN;
  int32_t memory_high = INT16_MAX;
  Rescaling hidden{};
  /// Of the result as an unsigned byte, to which XOR then applies `flip`.
  int32_t hidden_zero_point = 0;
  uint8_t flip = 0;
};

/// One sequence's numbers. The sums of the gates lie `width` apart.
struct IntegerCellStep {
  const int32_t* products;
  const int32_t* recalled;  // followed by a granule that may be read
  int16_t* gates;           // room for five lists
  int16_t* memory;
  uint8_t* hidden;
};

}  // namespace whimbrel::cpu
