#include "formats/tflite/products.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "whimbrel/ops/numeric.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel::tflite {
namespace {

int64_t axis_of_outputs(const Op& op, Value weights) {
  return op.is<Conv>() ? 0 : op.is<ConvTranspose>() ? 1 : known_rank(weights) - 1;
}

// A bias of any shape is a list, with a number for each output channel. It does not broadcast.
Value listed_bias(Translation& t, const Op& op, const Product& product) {
  const Value bias = t.optional_input(product.bias_input);
  if (!bias) return {};
  const Value weights = product.weights.value;
  const Dim channels = weights.shape()[axis_of_outputs(op, weights)];
  const int64_t rank = known_rank(bias);
  require(may_equal(bias.shape().product(), channels), "{} is {}, but there are {} output channels",
          describe(t.input_tensor(product.bias_input)), bias.type(), channels);
  if (rank == 1) return bias;
  const Tensor& stored = bias.constant();
  return stored ? t.builder().constant(stored.reshaped({stored.size()}))
                : viewed_as(t, bias, {t.list({-1})});
}

// A bias is added to the sums as it is, so its scale is theirs. Like LiteRT, we refuse one that
// claims to be off by more than a fiftieth of a step of the result.
QuantizedValue bias_of_sums(Translation& t, const Product& product, Value bias,
                            const QuantizedResult& result) {
  if (!bias) return {};
  const schema::Tensor& tensor = t.input_tensor(product.bias_input);
  if (bias.dtype() != DType::i32 && bias.dtype() != DType::i64) {
    fail("{} is {}, but the bias of integers must be i32 or i64", describe(tensor), bias.type());
  }
  Quantization sums{product.weights.quantization->scales};
  for (double& scale : sums.scales) {
    scale = std::max<double>(scale * product.data.quantization->scales[0],
                             std::numeric_limits<float>::denorm_min());
  }
  const std::optional<Quantization> claimed = quantization_of(tensor);
  if (claimed && claimed->is_per_tensor() && sums.is_per_tensor() &&
      std::abs(claimed->scales[0] - sums.scales[0]) > 0.02 * result.quantization.scales[0]) {
    fail("{} has the scale {}, but those of the data and the weights give {}", describe(tensor),
         claimed->scales[0], sums.scales[0]);
  }
  return {bias, sums};
}

void check_axes(const Op& op, const Product& product) {
  const auto& [data, weights] = std::tie(product.data, product.weights);
  require(!data.quantization || data.quantization->is_per_tensor(),
          "tensor \"{}\" must have one scale and zero point", data.value.name());
  if (!weights.quantization || weights.quantization->is_per_tensor()) return;
  require(weights.quantization->axis == axis_of_outputs(op, weights.value),
          "tensor \"{}\" is quantised along an axis other than that of its output channels",
          weights.value.name());
}

}  // namespace

Value add_product(Translation& t, const Op& op, const Product& product) {
  check_axes(op, product);
  const auto& [data, weights] = std::tie(product.data, product.weights);
  const Value bias = listed_bias(t, op, product);
  const std::optional<QuantizedResult> result = t.quantized_result();
  if (result && data.quantization && weights.quantization) {
    return t.compute(op, {data, weights, bias_of_sums(t, product, bias, *result)},
                     product.activation);
  }
  if (data.quantization && weights.quantization && !is_float(t.output_dtype())) {
    fail("{} has no scale and zero point", describe(t.output_tensor()));
  }
  if (!is_float(data.value.dtype()) || !weights.quantization || op.is<ConvTranspose>()) {
    for (const QuantizedValue& operand : {data, weights}) {
      require(operand.quantization || is_float(operand.value.dtype()),
              "tensor \"{}\" has no scale and zero point", operand.value.name());
    }
    return t.compute(op, {data, weights, {bias}}, product.activation);
  }
  return t.from_real(add_weight_quantized(t.builder(), op, data.value, hybrid_weights(t, weights),
                                          bias, product.symmetric),
                     product.activation);
}

QuantizedValue rearranged(Translation& t, QuantizedValue operand,
                          const std::vector<int64_t>& perm) {
  require(static_cast<bool>(operand.value), "an input is missing");
  const std::string name = operand.value.name();
  operand.value = t.transposed(operand.value, perm);
  if (operand.value.name().empty()) t.builder().graph().set_name(operand.value, name);
  if (operand.quantization && !operand.quantization->is_per_tensor()) {
    operand.quantization->axis = std::ranges::find(perm, operand.quantization->axis) - perm.begin();
  }
  return operand;
}

QuantizedValue hybrid_weights(Translation& t, QuantizedValue weights) {
  if (!weights.quantization || weights.value.dtype() != DType::u8 ||
      weights.quantization->zero_points != std::vector<int64_t>{0}) {
    return weights;
  }
  const BitCast as_signed{DType::i8};
  const Tensor& stored = weights.value.constant();
  if (stored) t.scope().file().spend(stored.byte_size());
  weights.value = stored ? t.builder().constant(evaluate(as_signed, {stored})[0])
                         : t.add(as_signed, {weights.value});
  return weights;
}

Padding padding_of(schema::Padding padding) {
  require(padding == schema::Padding::same || padding == schema::Padding::valid,
          "{} is not a kind of padding", static_cast<int>(padding));
  return padding == schema::Padding::same ? Padding::same_upper : Padding::as_given;
}

}  // namespace whimbrel::tflite
