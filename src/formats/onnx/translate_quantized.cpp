// The quantised operators of the default domain. QuantizeLinear and DequantizeLinear stay as they
// are: the passes make integer operators of what lies between them.

#include <array>

#include "formats/onnx/layers.h"
#include "formats/onnx/scaled.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel::onnx {
namespace {

Value read_scale(Translation& t, DType dtype) {
  const Value scale = t.input(1);
  return scale.dtype() == dtype ? scale : folded(t, Cast{dtype}, {scale});
}

// An attribute that names an element type, or is 0 for the default.
int64_t data_type(Translation& t, std::string_view name) { return t.integer(name, 0); }

DType float_type(Translation& t, std::string_view name) {
  return data_type(t, name) != 0 ? to_dtype(data_type(t, name)) : t.input(1).dtype();
}

int64_t stored_bits(Translation& t, Value zero) {
  while (zero.producer() && zero.producer().op().traits().moved_inputs.contains(0)) {
    zero = zero.producer().input(0);
  }
  return t.scope().tensors().narrow_bits(zero.constant());
}

Value convert(Translation& t, const Op& op, Value x, Value scale) {
  const Value zero = t.optional_input(2);
  if (x.shape().is_ranked() || scale.shape().product() != 1) {
    known_rank(x);
    return t.add(op, {x, scale, zero});
  }
  return reshape_like(t, t.add(op, {reshape(t, x, {-1}), scale, zero}), x);
}

Results conv_integer(Translation& t) {
  const Value x = with_rank(t, t.input(0), known_rank(t.input(1)));
  return t.add(IntegerConv::like(read_conv(t)),
               {x, t.input(1), {}, t.optional_input(2), t.optional_input(3)});
}

Results matmul_integer(Translation& t) {
  return integer_product(t, {.value = t.input(0), .zero = t.optional_input(2)},
                         {.value = t.input(1), .zero = t.optional_input(3)});
}

Results qlinear_conv(Translation& t) { return quantized_conv(t, Layout::channels_first); }

Results qlinear_matmul(Translation& t) {
  return quantized_product(t, scaled_input(t, 0, -2), scaled_input(t, 3, -1), {}, 6);
}

Results dynamic_quantize(Translation& t) {
  const Value x = t.input(0);
  if (x.shape().is_ranked()) return t.builder().add_node(DynamicQuantize{}, {x});
  Results flat = t.builder().add_node(DynamicQuantize{}, {reshape(t, x, {-1})});
  flat.values[0] = reshape_like(t, flat.values[0], x);
  return flat;
}

constexpr auto translators = std::to_array<Translator>({
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear},
    {"DynamicQuantizeLinear", dynamic_quantize},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", qlinear_conv},
    {"QLinearMatMul", qlinear_matmul},
    {"QuantizeLinear", quantize_linear},
});

}  // namespace

Results quantize_linear(Translation& t) {
  t.ignore("saturate");  // concerns only 8-bit floats
  Quantize op{.axis = t.integer("axis", 1), .block = t.integer("block_size", 0)};
  if (const int64_t named = data_type(t, "output_dtype"); named != 0) {
    op.to = to_stored_dtype(named);
    op.bits = narrow_bits(named);
  } else if (const Value zero = t.optional_input(2)) {
    op.to = zero.dtype();
    op.bits = stored_bits(t, zero);
  }
  const DType precision = float_type(t, "precision");
  return convert(t, op, t.cast(t.input(0), precision), read_scale(t, precision));
}

Results dequantize_linear(Translation& t) {
  const Dequantize op{t.integer("axis", 1), t.integer("block_size", 0)};
  return convert(t, op, t.input(0), read_scale(t, float_type(t, "output_dtype")));
}

Value quantized_conv(Translation& t, Layout layout) {
  Conv op = read_conv(t, 3);
  op.layout = layout;
  std::vector operands{scaled_input(t, 0), scaled_input(t, 3)};
  operands[0].value = with_rank(t, operands[0].value, known_rank(t.input(3)));
  if (const Value bias = t.optional_input(8)) {
    operands.push_back({bias, folded(t, Mul{}, {operands[0].scale, operands[1].scale})});
  }
  return quantized(t, op, operands, 6);
}

std::span<const Translator> quantized_translators() { return translators; }

}  // namespace whimbrel::onnx
