#pragma once

#include <cstdint>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Softmax along the last axis, of up to `longest` elements, from 8 bits to 8 bits. Inputs: data,
/// and an f32 table of 256 whole numbers from 0 to 2^24, whose entry d is proportional to the
/// exponential of d steps below the maximum. Their sums are exact, so every back end gives the same
/// bits. `scale` and `zero_point` are the result's.
struct QuantizedSoftmax {
  DType to = DType::i8;
  double scale = 1.0 / 256;
  int64_t zero_point = -128;
  WHIMBREL_OPERATOR(QuantizedSoftmax, to, scale, zero_point)

  static constexpr int64_t longest = 4096;
  static constexpr Traits traits{.min_inputs = 2, .any_rank = true};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
