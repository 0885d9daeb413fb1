#pragma once

// The functions of an integer LSTM's gates. They give the same bits as LiteRT's.

#include <cstdint>
#include <span>

#include "ops/quantization/fixed_point.h"
#include "whimbrel/ops/lstm.h"

namespace whimbrel {

/// From 16-bit numbers with `whole_bits` before the point, from 0 to 6, to ones with none.
int32_t fixed_point_sigmoid(int32_t x, int whole_bits);
int32_t fixed_point_tanh(int32_t x, int whole_bits);

/// (x * 1024 - mean) * inverse_deviation is normalised, with 10 fractional bits.
struct GateStatistics {
  /// The norm's `scale` decides what stands in for a variance below 1.
  GateStatistics(std::span<const int16_t> sums, double scale);

  int32_t mean = 0;
  FixedPoint inverse_deviation{0};
};

/// Turns the sums of a projection into the state.
void finish_projection(const IntegerRecurrence& op, std::span<const int32_t> sums, int8_t* state);

}  // namespace whimbrel
