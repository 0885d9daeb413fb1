#include "formats/onnx/scaled.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/strides.h"
#include "ops/folded.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/quantized.h"

namespace whimbrel::onnx {
namespace {

bool is_constant_list(Value value) {
  return !value || (value.constant() && value.shape().rank() <= 1);
}

bool has_constant_parameters(const Scaled& x) {
  return is_constant_list(x.scale) && is_constant_list(x.zero);
}

Quantization quantization_of(const Scaled& x) {
  Quantization result{.scales = {}};
  const Tensor& scales = x.scale.constant();
  for (int64_t i = 0; i < scales.size(); ++i) result.scales.push_back(scales.number_at(i));
  if (x.zero) result.zero_points.clear();
  for (int64_t i = 0; x.zero && i < x.zero.constant().size(); ++i) {
    result.zero_points.push_back(x.zero.constant().integer_at(i));
  }
  if (!result.is_per_tensor()) {
    result.axis = static_cast<int64_t>(resolve_axis(x.axis, known_rank(x.value)));
  }
  return result;
}

Scaled result_of(Translation& t, size_t scale) {
  const Scaled result{{}, t.input(scale), t.optional_input(scale + 1)};
  require(may_equal(result.scale.shape().product(), 1), "the result cannot have the scales {}",
          result.scale.type());
  return result;
}

Value quantize(Translation& t, Value real, const Scaled& result, DType fallback) {
  return t.add(Quantize{result.zero ? result.zero.dtype() : fallback},
               {t.cast(real, DType::f32), t.widened(result.scale), result.zero});
}

Value along_rows(Translation& t, Value list) {
  if (!list || known_rank(list) != 1 || list.shape()[0] == 1) return list;
  return folded(t, Unsqueeze{{1}}, {list});
}

}  // namespace

Scaled scaled_input(Translation& t, size_t first, int64_t axis) {
  return {t.input(first), t.input(first + 1), t.optional_input(first + 2), axis};
}

Value quantized(Translation& t, const Op& op, const std::vector<Scaled>& operands,
                size_t result_scale) {
  const Scaled result = result_of(t, result_scale);
  const Value first = (operands[0].scale ? operands[0] : operands[1]).value;
  const DType dtype = (result.zero ? result.zero : first).dtype();
  for (const Scaled& x : operands) known_rank(x.value);
  if (has_constant_parameters(result) && std::ranges::all_of(operands, has_constant_parameters)) {
    std::vector<QuantizedValue> inputs;
    inputs.reserve(operands.size());
    for (const Scaled& x : operands) {
      inputs.push_back({x.value, x.scale ? std::optional(quantization_of(x)) : std::nullopt});
    }
    return add_quantized(t.builder(), op, inputs, {dtype, quantization_of(result)});
  }
  std::vector<Value> real;
  real.reserve(operands.size());
  for (const Scaled& x : operands) {
    real.push_back(x.scale ? t.add(Dequantize{x.axis}, {x.value, t.widened(x.scale), x.zero})
                           : x.value);
  }
  return quantize(t, t.add(op, real), result, dtype);
}

Value integer_product(Translation& t, const Scaled& a, const Scaled& b, Value bias) {
  known_rank(a.value);
  known_rank(b.value);
  return t.add(IntegerMatMul{}, {a.value, b.value, bias, along_rows(t, a.zero), b.zero});
}

Value real_product(Translation& t, const Scaled& a, const Scaled& b, Value bias) {
  const Value scale = folded(t, Mul{}, {t.widened(along_rows(t, a.scale)), t.widened(b.scale)});
  return t.add(Mul{}, {t.cast(integer_product(t, a, b, bias), scale.dtype()), scale});
}

Value quantized_product(Translation& t, const Scaled& a, const Scaled& b, Value bias,
                        size_t result_scale) {
  const Scaled result = result_of(t, result_scale);
  const bool is_plain =
      std::ranges::all_of(std::array{a, b, result}, has_constant_parameters) &&
      quantization_of(a).is_per_tensor() &&
      (!bias || (known_rank(b.value) > 0 && bias.shape() == Shape{b.value.shape().back()}));
  if (!is_plain) return quantize(t, real_product(t, a, b, bias), result, a.value.dtype());
  std::vector operands{a, b};
  if (bias) operands.push_back({bias, folded(t, Mul{}, {a.scale, b.scale})});
  return quantized(t, MatMul{}, operands, result_scale);
}

Value folded(Translation& t, const Op& op, const std::vector<Value>& inputs) {
  return add_folded(t.builder(), op, inputs);
}

}  // namespace whimbrel::onnx
