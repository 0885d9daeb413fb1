#include "passes/quantized_values.h"

#include <algorithm>
#include <cmath>

#include "passes/rewrites.h"

namespace whimbrel {

std::optional<Quantization> quantization_of(Node node) {
  const auto* to = node.op().as<Quantize>();
  const auto* from = node.op().as<Dequantize>();
  if (to != nullptr ? to->block != 0 || to->bits != 0 : from == nullptr || from->block != 0)
    return std::nullopt;
  const Tensor& scales = node.input(1).constant();
  const Value zero_points = node.input(2);
  if (!scales || scales.dtype() != DType::f32 || scales.size() == 0 ||
      (zero_points && !zero_points.constant())) {
    return std::nullopt;
  }
  const std::span<const float> numbers = scales.values<float>();
  const auto is_usable = [](float scale) { return scale > 0 && std::isfinite(scale); };
  if (!std::ranges::all_of(numbers, is_usable)) return std::nullopt;
  Quantization result{.scales = {numbers.begin(), numbers.end()}};
  if (zero_points) {
    result.zero_points.resize(zero_points.constant().size());
    for (size_t i = 0; i < result.zero_points.size(); ++i)
      result.zero_points[i] = zero_points.constant().integer_at(static_cast<int64_t>(i));
  }
  if (!result.is_per_tensor()) result.axis = to != nullptr ? to->axis : from->axis;
  return result;
}

QuantizedValue before_dequantize(Value value) {
  if (!value || produced_by<Dequantize>(value) == nullptr) return {value};
  std::optional<Quantization> quantization = quantization_of(value.producer());
  return {quantization ? value.producer().input(0) : value, std::move(quantization)};
}

}  // namespace whimbrel
