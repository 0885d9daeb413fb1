// A float operator between Dequantize and Quantize becomes its integer form. So does a product
// whose result stays float, since its sums are exact.

#include <algorithm>

#include "ops/quantization/integer_forms.h"
#include "passes/quantized_values.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/activation.h"

namespace whimbrel {
namespace {

Node feeding_only(Value value) { return value.sole_consumer() ? value.producer() : Node(); }

std::vector<QuantizedValue> inputs_of(Node node) {
  std::vector<QuantizedValue> inputs(node.inputs().size());
  std::ranges::transform(node.inputs(), inputs.begin(), before_dequantize);
  return inputs;
}

Value fuse_before_quantize(Builder& builder, Node node) {
  if (!node.op().is<Quantize>()) return {};
  const std::optional<Quantization> quantization = quantization_of(node);
  if (!quantization) return {};
  QuantizedResult result{node.output().dtype(), *quantization};
  Node main = feeding_only(node.input(0));
  if (main && (main.op().is<Relu>() || main.op().is<Clip>())) {
    const Clip bounds = main.op().is<Relu>() ? Clip{.low = 0} : *main.op().as<Clip>();
    if (!(bounds.low <= bounds.high)) return {};
    result.min = bounds.low;
    result.max = bounds.high;
    main = feeding_only(main.input(0));
  }
  if (!main || main.inputs().empty()) return {};
  for (size_t side = 0; side < 2 && main.op().is<Add>(); ++side) {
    const Node product = feeding_only(main.input(side));
    if (!product || !product.op().is<MatMul>()) continue;
    std::vector<QuantizedValue> inputs = inputs_of(product);
    inputs.push_back(before_dequantize(main.input(1 - side)));
    Builder named(builder.graph(), product);
    return integer_form(named, product.op(), inputs, result);
  }
  Builder named(builder.graph(), main);
  return integer_form(named, main.op(), inputs_of(main), result);
}

Value fuse_product(Builder& builder, Node node) {
  if (!node.op().is<Conv>() && !node.op().is<MatMul>()) return {};
  return integer_product_as_floats(builder, node.op(), inputs_of(node));
}

}  // namespace

bool fuse_quantized(Graph& graph) {
  const bool changed = rewrite_nodes(graph, fuse_before_quantize);
  return rewrite_nodes(graph, fuse_product) || changed;
}

}  // namespace whimbrel
