// The quantised operators of the com.microsoft domain, which ONNX Runtime's quantisers write.

#include <array>

#include "core/strides.h"
#include "formats/onnx/layers.h"
#include "formats/onnx/scaled.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/block_matmul.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

Layout read_layout(Translation& t) {
  return t.flag("channels_last") ? Layout::channels_last : Layout::channels_first;
}

Value unary(Translation& t, const Op& op) { return quantized(t, op, {scaled_input(t, 0)}, 3); }

template <Operator T>
Results binary(Translation& t) {
  return quantized(t, T{}, {scaled_input(t, 0), scaled_input(t, 3)}, 6);
}

Results sigmoid(Translation& t) { return unary(t, Sigmoid{}); }
Results leaky_relu(Translation& t) { return unary(t, LeakyRelu{t.number("alpha", 0.01F)}); }
Results conv(Translation& t) { return quantized_conv(t, read_layout(t)); }

Results average_pool(Translation& t) {
  Pool op = read_pool(t, Pooling::average);
  op.count_padding = t.flag("count_include_pad");
  op.layout = read_layout(t);
  return unary(t, op);
}

Results global_average_pool(Translation& t) {
  const int64_t rank = known_rank(t.input(0));
  require(rank > 2, "the input {} has no spatial axes", t.input(0).type());
  const int64_t first = read_layout(t) == Layout::channels_last ? 1 : 2;
  return unary(t, Reduce{Reduction::mean, axes_between(first, first + rank - 2)});
}

Results reduce_mean(Translation& t) {
  return unary(t, Reduce{Reduction::mean, t.integers("axes"), t.flag("keepdims", true)});
}

// The attribute "opset" says which meaning of Softmax it has.
Results softmax(Translation& t) {
  const int64_t axis = t.integer("axis", -1);
  if (t.integer("opset") >= 13) return unary(t, Softmax{axis});
  Scaled rows = scaled_input(t, 0);
  rows.value = t.add(Flatten{axis}, {rows.value});
  return reshape_like(t, quantized(t, Softmax{}, {rows}, 3), t.input(0));
}

Results concat(Translation& t) {
  std::vector parts{scaled_input(t, 2)};
  for (size_t i = 5; i < t.node().inputs.size(); i += 3) parts.push_back(scaled_input(t, i));
  return quantized(t, Concat{t.integer("axis")}, parts, 0);
}

Results where(Translation& t) {
  return quantized(t, Where{}, {{t.input(0)}, scaled_input(t, 1), scaled_input(t, 4)}, 7);
}

// The bias is added to the sums, so "alpha" scales it too.
Results gemm(Translation& t) {
  Scaled a = scaled_input(t, 0, -2);
  Scaled b = scaled_input(t, 3, -1);
  a.value = with_rank(t, a.value, 2);
  b.value = with_rank(t, b.value, 2);
  if (t.flag("transA")) a.value = t.add(Transpose{}, {a.value});
  if (t.flag("transB")) b.value = folded(t, Transpose{}, {b.value});
  a.scale = folded(t, Mul{}, {a.scale, t.scalar(t.number("alpha", 1), a.scale)});
  const Value bias = t.optional_input(6);
  return t.optional_input(7) ? quantized_product(t, a, b, bias, 7) : real_product(t, a, b, bias);
}

// Both scales broadcast to the result, so a list is by column even as the first: the optimiser
// writes them in either order.
Results integer_matmul_to_float(Translation& t) {
  Scaled a{t.input(0), t.input(2), t.optional_input(4)};
  const Scaled b{t.input(1), t.input(3), t.optional_input(5)};
  if (known_rank(a.scale) == 1 && a.scale.shape()[0] != 1) {
    a.scale = folded(t, Unsqueeze{{0}}, {a.scale});
  }
  return plus(t, t.cast(real_product(t, a, b), a.scale.dtype()), t.optional_input(6));
}

Results dynamic_matmul(Translation& t) {
  const Node a = t.builder().add_node(DynamicQuantize{}, {t.input(0)});
  const Value y = real_product(t, {a.output(0), a.output(1), a.output(2)}, scaled_input(t, 1));
  return plus(t, y, t.optional_input(4));
}

// The first `count` numbers of each of `rows` rows, which each start at a byte.
Value unpacked_rows(Translation& t, Value packed, int64_t bits, int64_t rows, int64_t count) {
  if (!packed.constant()) refuse(fmt::format("\"{}\" as other than a constant", packed.name()));
  const int64_t padded = round_up(count, 8 / bits);
  require(packed.dtype() == DType::u8, "expected bytes, but \"{}\" is {}", packed.name(),
          packed.type());
  const Value all =
      t.builder().constant(unpack(DType::u8, {rows, padded}, packed.constant(), bits));
  if (padded == count) return all;
  return folded(t, Slice{{1}}, {all, t.list({0}), t.list({count})});
}

// Each column of the weights is stored as a row of blocks.
Results matmul_n_bits(Translation& t) {
  t.ignore("accuracy_level");  // only permits an error
  const int64_t depth = t.integer("K");
  const int64_t columns = t.integer("N");
  const int64_t block = t.integer("block_size");
  const int64_t bits = t.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) refuse(fmt::format("a width of {} bits", bits));
  for (const int64_t size : {depth, columns, block}) {
    require(size > 0 && size <= INT32_MAX, "\"K\", \"N\" and \"block_size\" cannot be {}", size);
  }
  if (t.optional_input(4)) refuse("the input \"g_idx\"");
  const int64_t blocks = ceil_div(depth, block);
  const auto shaped = [&](Value x, const std::vector<int64_t>& shape) {
    return folded(t, Reshape{}, {x, t.list(shape)});
  };
  const Value codes =
      shaped(unpacked_rows(t, t.input(1), bits, columns * blocks, block), {columns, blocks, block});
  const Value scales = shaped(t.input(2), {columns, blocks});
  Value zeros = t.optional_input(3);
  if (zeros && !is_float(zeros.dtype())) zeros = unpacked_rows(t, zeros, bits, columns, blocks);
  if (zeros) zeros = folded(t, Cast{scales.dtype()}, {shaped(zeros, {columns, blocks})});
  const Value product = t.add(BlockMatMul{depth, bits}, {t.input(0), codes, scales, zeros});
  return plus(t, product, t.optional_input(5));
}

constexpr auto translators = std::to_array<Translator>({
    {"DequantizeLinear", dequantize_linear},
    {"DynamicQuantizeMatMul", dynamic_matmul},
    {"MatMulIntegerToFloat", integer_matmul_to_float},
    {"MatMulNBits", matmul_n_bits},
    {"QGemm", gemm},
    {"QLinearAdd", binary<Add>},
    {"QLinearAveragePool", average_pool},
    {"QLinearConcat", concat},
    {"QLinearConv", conv},
    {"QLinearGlobalAveragePool", global_average_pool},
    {"QLinearLeakyRelu", leaky_relu},
    {"QLinearMul", binary<Mul>},
    {"QLinearReduceMean", reduce_mean},
    {"QLinearSigmoid", sigmoid},
    {"QLinearSoftmax", softmax},
    {"QLinearWhere", where},
    {"QuantizeLinear", quantize_linear},
});

}  // namespace

std::span<const Translator> microsoft_quantized_translators() { return translators; }

}  // namespace whimbrel::onnx
