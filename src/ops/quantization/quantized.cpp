#include "whimbrel/quantized.h"

#include <algorithm>
#include <cmath>

#include "core/dispatch.h"
#include "ops/quantization/integer_forms.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

template <class Number>
Value list_of(Builder& builder, const std::vector<Number>& numbers, DType dtype) {
  const auto count = static_cast<int64_t>(numbers.size());
  Tensor list(dtype, count == 1 ? Extents{} : Extents{count});
  visit_number(dtype, [&]<class T>(T) {
    std::ranges::transform(numbers, list.data<T>(), [](Number x) { return static_cast<T>(x); });
  });
  return builder.constant(list);
}

Value add_on_floats(Builder& builder, const Op& op, const std::vector<QuantizedValue>& inputs) {
  std::vector<Value> real;
  real.reserve(inputs.size());
  for (const auto& [value, quantization] : inputs) {
    real.push_back(value && quantization ? dequantize(builder, value, *quantization) : value);
  }
  if (!op.is<MatMul>() || real.size() != 3) return builder.add(op, real);
  const Value product = builder.add(op, {real[0], real[1]});
  return real[2] ? builder.add(Add{}, {product, real[2]}) : product;
}

}  // namespace

Value add_list(Builder& builder, const std::vector<double>& numbers, DType dtype) {
  return list_of(builder, numbers, dtype);
}

Value add_list(Builder& builder, const std::vector<int64_t>& numbers, DType dtype) {
  return list_of(builder, numbers, dtype);
}

bool is_bytes_per_tensor(const QuantizedValue& input) {
  return input.quantization && input.quantization->is_per_tensor() && is_byte(input.value.dtype());
}

IntegerRange range_of(const QuantizedResult& result) {
  const auto integer = [&](double real) {
    const float steps =
        static_cast<float>(real) / static_cast<float>(result.quantization.scales[0]);
    return std::llrint(std::clamp(steps, -1e9F, 1e9F)) + result.quantization.zero_points[0];
  };
  return IntegerRange::of(result.dtype).narrowed(integer(result.min), integer(result.max));
}

bool has_whole_byte_range(const QuantizedResult& result) {
  return is_byte(result.dtype) && result.quantization.is_per_tensor() &&
         range_of(result).count() == 256;
}

Value integer_form(Builder& builder, const Op& op, QuantizedInputs in,
                   const QuantizedResult& result) {
  if (!result.quantization.is_per_tensor() || size_of(result.dtype) > 2) return {};
  for (const auto form :
       {integer_product, integer_arithmetic, integer_mean, integer_interpolation}) {
    if (const Value value = form(builder, op, in, result)) return value;
  }
  return {};
}

Value quantize(Builder& builder, Value real, DType dtype, const Quantization& quantization) {
  validate_quantization({dtype, real.shape()}, quantization, "the result");
  return builder.add(Quantize{.to = dtype, .axis = quantization.axis},
                     {real, add_list(builder, quantization.scales, DType::f32),
                      add_list(builder, quantization.zero_points, dtype)});
}

Value dequantize(Builder& builder, Value integers, const Quantization& quantization) {
  validate_quantization(integers.type(), quantization, fmt::format("\"{}\"", integers.name()));
  return builder.add(Dequantize{.axis = quantization.axis},
                     {integers, add_list(builder, quantization.scales, DType::f32),
                      add_list(builder, quantization.zero_points, integers.dtype())});
}

Value add_quantized(Builder& builder, const Op& op, const std::vector<QuantizedValue>& inputs,
                    const QuantizedResult& result) {
  require(result.min <= result.max, "the minimum {} is above the maximum {}", result.min,
          result.max);
  validate_quantization({result.dtype, Shape::unranked()}, result.quantization, "the result");
  validate_count(inputs.size(), op.traits().min_inputs,
                 op.is<MatMul>() ? 3 : op.traits().max_inputs, "inputs");
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [value, quantization] = inputs[i];
    require(value || i >= op.traits().min_inputs, "input {} is missing", i);
    if (value && quantization)
      validate_quantization(value.type(), *quantization, fmt::format("input {}", i));
  }
  if (const Value value = integer_form(builder, op, inputs, result)) return value;
  if (const Value value = integer_softmax(builder, op, inputs, result)) return value;
  Value real = add_on_floats(builder, op, inputs);
  if (std::isfinite(result.min) || std::isfinite(result.max)) {
    real = builder.add(Formula{minimum(maximum(Expression::input(0), result.min), result.max)},
                       {real});
  }
  return quantize(builder, real, result.dtype, result.quantization);
}

}  // namespace whimbrel
