#pragma once

// Building quantised networks from float operators.

#include <limits>
#include <optional>
#include <vector>

#include "whimbrel/graph.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/quantization.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// An input of a quantised operator. Shapes, indices and floats have no quantisation.
struct QuantizedValue {
  Value value;
  std::optional<Quantization> quantization{};
};

/// What a quantised operator gives.
struct QuantizedResult {
  DType dtype = DType::i8;
  Quantization quantization{};
  /// A fused activation, such as 0 and 6 for ReLU6.
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
  /// Of convolutions and matrix products.
  Rounding rounding = Rounding::nearest_even;
};

/// From and to f32.
Value quantize(Builder& builder, Value real, DType dtype, const Quantization& quantization);
Value dequantize(Builder& builder, Value integers, const Quantization& quantization);

/// The float operator `op` on what the inputs stand for, quantised: in integer operators where
/// there are such. MatMul may have a third input here, a bias for each column.
Value add_quantized(Builder& builder, const Op& op, const std::vector<QuantizedValue>& inputs,
                    const QuantizedResult& result);

/// Conv or MatMul of f32 data and quantised weights, plus an optional f32 bias, as f32. MatMul
/// quantises each row of its data as it runs, over a `symmetric` range or not.
Value add_weight_quantized(Builder& builder, const Op& op, Value data,
                           const QuantizedValue& weights, Value bias = {}, bool symmetric = false);

}  // namespace WHIMBREL_PUBLIC whimbrel
