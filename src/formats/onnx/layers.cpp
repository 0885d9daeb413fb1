#include "formats/onnx/layers.h"

#include "core/text.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {

void check_kernel_shape(Translation& t) {
  const Shape& weights = t.input(1).shape();
  const std::vector<int64_t> kernel = t.integers("kernel_shape");
  std::vector<Dim> expected(2, Dim::unknown());
  expected.insert(expected.end(), kernel.begin(), kernel.end());
  require(kernel.empty() || may_equal(weights, expected),
          "\"kernel_shape\" is [{}], but the weights are {}", join(kernel, ","), weights);
}

bool wants_output(const Translation& t, size_t index) {
  return index < t.node().outputs.size() && !t.node().outputs[index].empty();
}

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
