#include "formats/onnx/layers.h"

#include "core/text.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {

void check_kernel_shape(Translation& t, size_t input) {
  const Shape& weights = t.input(input).shape();
  const std::vector<int64_t> kernel = t.integers("kernel_shape");
  std::vector<Dim> expected(2, Dim::unknown());
  expected.insert(expected.end(), kernel.begin(), kernel.end());
  require(kernel.empty() || may_equal(weights, expected),
          "\"kernel_shape\" is [{}], but the weights are {}", join(kernel, ","), weights);
}

Conv read_conv(Translation& t, size_t weights) {
  Conv op{.groups = t.integer("group", 1)};
  read_window(t, op);
  check_kernel_shape(t, weights);
  return op;
}

Pool read_pool(Translation& t, Pooling pooling) {
  Pool op{.pooling = pooling,
          .kernel = t.required("kernel_shape", AttributeProto::Type::integers).integers};
  // With automatic padding, the specification gives the same extents in both modes.
  const bool is_automatic = read_window(t, op);
  op.ceil_mode = t.flag("ceil_mode") && !is_automatic;
  return op;
}

bool wants_output(const Translation& t, size_t index) {
  return index < t.node().outputs.size() && !t.node().outputs[index].empty();
}

Value plus(Translation& t, Value x, Value bias) { return bias ? t.add(Add{}, {x, bias}) : x; }

Value reshape(Translation& t, Value x, const std::vector<int64_t>& shape) {
  return t.add(Reshape{}, {x, t.list(shape)});
}

Value reshape_like(Translation& t, Value x, Value like) {
  return t.add(Reshape{.allow_zero = true}, {x, t.add(ShapeOf{}, {like})});
}

Value with_rank(Translation& t, Value x, size_t rank) {
  return x.shape().is_ranked() || rank == 0 ? x : reshape(t, x, std::vector<int64_t>(rank, 0));
}

Value slice(Translation& t, Value x, int64_t axis, int64_t start, int64_t end) {
  return t.add(Slice{{axis}}, {x, t.list({start}), t.list({end})});
}

}  // namespace whimbrel::onnx
