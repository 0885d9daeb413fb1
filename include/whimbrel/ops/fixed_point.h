#pragma once

// The steps of arithmetic on 16-bit integers.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// LiteRT's three ways to multiply an integer by a real number.
enum class Scaling : uint8_t {
  rounded_twice,     ///< After a 31-bit multiplier, and after a shift. For numbers that fit an i32.
  short_multiplier,  ///< Once, with the multiplier cut to 15 bits. For numbers of up to 48 bits.
  in_f64,            ///< Once, with ties away from zero.
};

/// x * 2^left_shift * scale + zero_point, kept from `min` to `max` and within the type `to`, for x
/// of i16, i32 or i64. There is one scale, or one for each position along the last axis.
struct FixedPointScale {
  std::vector<double> scales{1};
  Scaling scaling = Scaling::rounded_twice;
  DType to = DType::i16;
  int64_t zero_point = 0;
  int64_t min = INT32_MIN;
  int64_t max = INT32_MAX;
  int64_t left_shift = 0;
  WHIMBREL_OPERATOR(FixedPointScale, scales, scaling, to, zero_point, min, max, left_shift)

  static constexpr Traits traits{.any_rank = true};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// The dot product of each row of i16 data, [batch, rows, length], with the same row of i16
/// weights, [rows, length], as an i32 that wraps.
struct RowDots {
  WHIMBREL_OPERATOR(RowDots)

  static constexpr Traits traits{.min_inputs = 2, .any_rank = true};
  static Type infer(const Inputs& in);
  static void evaluate(InTensors in, OutTensors out);
  static Value decompose(Builder& builder, std::span<const Value> in);
};

}  // namespace WHIMBREL_PUBLIC whimbrel
