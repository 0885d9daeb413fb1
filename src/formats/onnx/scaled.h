#pragma once

// Integers with their scale and zero point, which quantised nodes list as three inputs.

#include <cstdint>
#include <vector>

#include "formats/onnx/translation.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel::onnx {

struct Scaled {
  Value value;
  Value scale{};  ///< No value for an operand that is not quantised.
  Value zero{};   ///< No value for 0.
  int64_t axis = 0;
};

/// The three inputs from `first` on. `axis` is that of a list of scales.
Scaled scaled_input(Translation& t, size_t first, int64_t axis = 0);

/// `op` on what the operands stand for, under the scale in input `result_scale` and the zero point
/// after it. Without that zero point, the result has the type of the first quantised operand.
Value quantized(Translation& t, const Op& op, const std::vector<Scaled>& operands,
                size_t result_scale);

/// The i32 sums of a matrix product. A list of zero points runs along the rows of `a`, or along the
/// columns of `b`, and so do the scales below.
Value integer_product(Translation& t, const Scaled& a, const Scaled& b, Value bias = {});
/// What those sums stand for.
Value real_product(Translation& t, const Scaled& a, const Scaled& b, Value bias = {});
/// The same, quantised as in `quantized`.
Value quantized_product(Translation& t, const Scaled& a, const Scaled& b, Value bias,
                        size_t result_scale);

/// Computes the operator at once if its inputs are constant, as weights and their scales must stay.
Value folded(Translation& t, const Op& op, const std::vector<Value>& inputs);

// Both domains have these.
Results quantize_linear(Translation& t);
Results dequantize_linear(Translation& t);
Value quantized_conv(Translation& t, Layout layout);

}  // namespace whimbrel::onnx
