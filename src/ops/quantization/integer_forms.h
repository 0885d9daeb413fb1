#pragma once

// Float operators on quantised inputs, in integer operators. Each function gives no value, and adds
// nothing, where it has no such form.

#include <span>
#include <vector>

#include "core/integer_range.h"
#include "whimbrel/quantized.h"

namespace whimbrel {

using QuantizedInputs = std::span<const QuantizedValue>;

/// Any of the four below, as `add_quantized` describes it.
Value integer_form(Builder& builder, const Op& op, QuantizedInputs in,
                   const QuantizedResult& result);

/// Conv and MatMul.
Value integer_product(Builder& builder, const Op& op, QuantizedInputs in,
                      const QuantizedResult& result);
/// Add, Sub and Mul.
Value integer_arithmetic(Builder& builder, const Op& op, QuantizedInputs in,
                         const QuantizedResult& result);
/// Averages by Pool and Reduce.
Value integer_mean(Builder& builder, const Op& op, QuantizedInputs in,
                   const QuantizedResult& result);

/// The sums of Conv and MatMul, with the bias: i32, or i64 for 16-bit data. Rounding the bias to
/// their steps may move it by `tolerance`.
Value integer_sums(Builder& builder, const Op& op, QuantizedInputs in, double tolerance = 0);
/// Linear Interpolate that keeps the quantisation.
Value integer_interpolation(Builder& builder, const Op& op, QuantizedInputs in,
                            const QuantizedResult& result);

/// Slower than a Softmax on floats, and so only for what was asked for in integers.
Value integer_softmax(Builder& builder, const Op& op, QuantizedInputs in,
                      const QuantizedResult& result);
/// Conv and MatMul with a result in f32.
Value integer_product_as_floats(Builder& builder, const Op& op, QuantizedInputs in);

/// The integers that the result may take.
IntegerRange range_of(const QuantizedResult& result);

bool has_whole_byte_range(const QuantizedResult& result);

bool is_bytes_per_tensor(const QuantizedValue& input);

/// A constant with one axis, or none if there is one number.
Value add_list(Builder& builder, const std::vector<double>& numbers, DType dtype);
Value add_list(Builder& builder, const std::vector<int64_t>& numbers, DType dtype);

}  // namespace whimbrel
