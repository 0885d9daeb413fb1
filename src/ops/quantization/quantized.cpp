#include "whimbrel/quantized.h"

#include <cmath>

#include "core/dispatch.h"
#include "whimbrel/ops/math.h"

namespace whimbrel {
namespace {

template <class Number>
Value list_of(Builder& builder, const std::vector<Number>& numbers, DType dtype) {
  const auto count = static_cast<int64_t>(numbers.size());
  Tensor list(dtype, count == 1 ? Extents{} : Extents{count});
  visit_number(dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < count; ++i) list.data<T>()[i] = static_cast<T>(numbers[i]);
  });
  return builder.constant(list);
}

Value add_on_floats(Builder& builder, const Op& op, const std::vector<QuantizedValue>& inputs) {
  std::vector<Value> real;
  for (const auto& [value, quantization] : inputs) {
    real.push_back(value && quantization ? dequantize(builder, value, *quantization) : value);
  }
  if (!op.is<MatMul>() || real.size() != 3) return builder.add(op, real);
  const Value product = builder.add(op, {real[0], real[1]});
  return real[2] ? builder.add(Add{}, {product, real[2]}) : product;
}

}  // namespace

Value quantize(Builder& builder, Value real, DType dtype, const Quantization& quantization) {
  validate_quantization({dtype, real.shape()}, quantization, "the result");
  return builder.add(Quantize{.to = dtype, .axis = quantization.axis},
                     {real, list_of(builder, quantization.scales, DType::f32),
                      list_of(builder, quantization.zero_points, dtype)});
}

Value dequantize(Builder& builder, Value integers, const Quantization& quantization) {
  validate_quantization(integers.type(), quantization, fmt::format("\"{}\"", integers.name()));
  return builder.add(Dequantize{.axis = quantization.axis},
                     {integers, list_of(builder, quantization.scales, DType::f32),
                      list_of(builder, quantization.zero_points, integers.dtype())});
}

Value add_quantized(Builder& builder, const Op& op, const std::vector<QuantizedValue>& inputs,
                    const QuantizedResult& result) {
  Value real = add_on_floats(builder, op, inputs);
  if (std::isfinite(result.min) || std::isfinite(result.max)) {
    real = builder.add(Formula{minimum(maximum(Expression::input(0), result.min), result.max)},
                       {real});
  }
  return quantize(builder, real, result.dtype, result.quantization);
}

Value add_weight_quantized(Builder& builder, const Op& op, Value data,
                           const QuantizedValue& weights, Value bias, bool /*symmetric*/) {
  return add_on_floats(builder, op, {{data}, weights, {bias}});
}

}  // namespace whimbrel
