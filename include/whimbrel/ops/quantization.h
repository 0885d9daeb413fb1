#pragma once

// The operators that quantised networks are made of. Those from integers to integers give the same
// bits on every back end. whimbrel/quantized.h chooses them for a float operator.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"
#include "whimbrel/ops/nn.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// round(x / scale) + zero point, with ties to even, saturated; NaN gives 0. Inputs:
/// data, a scale of its type, and an optional zero point of type `to`. Those two have one element;
/// or one for each position along `axis`; or, with a `block`, the data's shape but for one element
/// for each block along `axis`. `bits`, unless 0, narrows the range of `to`, as for 4-bit numbers.
struct Quantize {
  DType to = DType::u8;
  int64_t axis = 1;
  int64_t block = 0;
  int64_t bits = 0;
  WHIMBREL_OPERATOR(Quantize, to, axis, block, bits)

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 3, .any_rank = true};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// (x - zero point) * scale, of the scale's type. The inputs are as in Quantize.
struct Dequantize {
  int64_t axis = 1;
  int64_t block = 0;
  WHIMBREL_OPERATOR(Dequantize, axis, block)

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 3, .any_rank = true};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Quantises f32 data to u8 over its own range, widened to take in 0. Outputs: the integers, the
/// scale and the zero point. Those two are scalars or, with `by_row`, [..., 1], for each run of the
/// last axis. A `symmetric` range has the zero point 128, and leaves the integer 0 unused.
struct DynamicQuantize {
  bool by_row = false;
  bool symmetric = false;
  WHIMBREL_OPERATOR(DynamicQuantize, by_row, symmetric)

  static constexpr Traits traits{.any_rank = true};
  static size_t output_count() { return 3; }
  std::vector<Type> infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// Conv of 8-bit data and weights, each less its zero point, as exact i32 sums that wrap. Inputs:
/// data, weights, then optionally an i32 bias, the data's zero point (one element) and the weights'
/// (one, or one for each filter). Padding counts as the zero point.
struct IntegerConv {
  std::vector<int64_t> strides{};
  std::vector<int64_t> dilations{};
  std::vector<int64_t> pads{};
  Padding padding = Padding::as_given;
  int64_t groups = 1;
  Layout layout = Layout::channels_first;
  WHIMBREL_OPERATOR(IntegerConv, strides, dilations, pads, padding, groups, layout)

  static IntegerConv like(const Conv& conv) {
    return {conv.strides, conv.dilations, conv.pads, conv.padding, conv.groups, conv.layout};
  }
  Conv on_floats() const { return {strides, dilations, pads, padding, groups, layout}; }

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 5, .any_rank = true};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// The same for MatMul. The bias broadcasts to the result, and each zero point to its operand:
/// [..., rows, 1] for the left and [..., 1, columns] for the right, at most.
struct IntegerMatMul {
  WHIMBREL_OPERATOR(IntegerMatMul)

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 5, .any_rank = true};
  static Type infer(const Inputs& in);
  static Value decompose(Builder& builder, std::span<const Value> in);
};

enum class Rounding : uint8_t {
  nearest_even,  ///< Of the product in f32, as ONNX Runtime and XNNPACK do.
  fixed_point,   ///< As LiteRT's reference kernels do, with the scale as multiplier and shift.
};

/// round(sums * scale) + zero_point, kept from `min` to `max` and within the type `to`. Inputs: i32
/// or i64 sums, and a scale that broadcasts to them: f32, or for `fixed_point` a constant f64.
struct Requantize {
  DType to = DType::i8;
  int64_t zero_point = 0;
  int64_t min = INT32_MIN;
  int64_t max = INT32_MAX;
  Rounding rounding = Rounding::nearest_even;
  WHIMBREL_OPERATOR(Requantize, to, zero_point, min, max, rounding)

  static constexpr Traits traits{.min_inputs = 2, .any_rank = true};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// floor((a * multipliers[0] + b * multipliers[1] + offset) / 2^shift) for 8-bit a and b, which
/// broadcast, kept from `min` to `max` and within the 8-bit type `to`. The sum wraps as an i32.
struct QuantizedAdd {
  std::vector<int64_t> multipliers{1, 1};
  int64_t offset = 0;
  int64_t shift = 0;
  DType to = DType::i8;
  int64_t min = INT32_MIN;
  int64_t max = INT32_MAX;
  WHIMBREL_OPERATOR(QuantizedAdd, multipliers, offset, shift, to, min, max)

  static constexpr Traits traits{.min_inputs = 2, .any_rank = true};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Any function of one 8-bit or 16-bit integer. Inputs: data, and a table with an entry for each
/// number of the data's type, from the lowest up.
struct Lookup {
  WHIMBREL_OPERATOR(Lookup)

  static constexpr Traits traits{.min_inputs = 2, .any_rank = true};
  static Type infer(const Inputs& in);
  static Value decompose(Builder& builder, std::span<const Value> in);
};

}  // namespace WHIMBREL_PUBLIC whimbrel
