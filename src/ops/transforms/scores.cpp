// What follows classifiers and embedding models.

#include "core/check.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/transforms/any_type.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/indexing.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/transforms.h"

namespace whimbrel::transforms {

std::vector<Type> TopK::infer(const Inputs& in) const {
  require(k > 0, "expected k to be at least 1, but found {}", k);
  require_min_rank(in[0], 1, "scores");
  Shape shape = in[0].shape;
  shape[shape.rank() - 1] = min(shape.back(), k);
  return {in[0].with_shape(shape), {DType::i64, shape}};
}

void TopK::evaluate(InTensors in, OutTensors out) { whimbrel::TopK{}.evaluate(in, out); }

Type MeanPool::infer(const Inputs& in) {
  require_float(in[0], "tokens");
  require_min_rank(in[0], 2, "tokens");
  std::vector<Dim> dims = in[0].shape.dims();
  if (in.has(1)) {
    require(in[1].rank() > 0, "expected a mask with an entry for each token, but found {}", in[1]);
    require_broadcasts_to(in[1].shape, std::vector(dims.begin(), dims.end() - 1), "the mask");
  }
  dims.erase(dims.end() - 2);
  return in[0].with_shape(dims);
}

Value MeanPool::decompose(Builder& builder, std::span<const Value> in) {
  if (in.size() == 1) return builder.add(Reduce{Reduction::mean, {-2}, false}, {in[0]});
  const DType dtype = in[0].dtype();
  const Value mask = builder.add(Expand{}, {in[1], builder.add(ShapeOf{0, -1}, {in[0]})});
  const Value weights = builder.add(Unsqueeze{{-1}}, {builder.add(Cast{dtype}, {mask})});
  const Reduce over_tokens{Reduction::sum, {-2}, false};
  const Value sums = builder.add(over_tokens, {builder.add(Mul{}, {in[0], weights})});
  const Value counts = builder.add(over_tokens, {weights});
  return builder.add(Div{}, {sums, builder.add(Max{}, {counts, builder.scalar(1, dtype)})});
}

std::vector<Type> L2Normalize::takes() const { return {any_floats({axis})}; }

Type L2Normalize::infer(const Inputs& in) const {
  require_float(in[0], "data");
  require(epsilon >= 0, "expected epsilon to be at least 0, but found {}", epsilon);
  resolve_axis(axis, in[0].rank());
  return in[0];
}

Value L2Normalize::decompose(Builder& builder, std::span<const Value> in) const {
  const Value squares = builder.add(Mul{}, {in[0], in[0]});
  const Value length = builder.add(Sqrt{}, {builder.add(Reduce{.axes = {axis}}, {squares})});
  const Value floor = builder.scalar(epsilon, in[0].dtype());
  return builder.add(Div{}, {in[0], builder.add(Max{}, {length, floor})});
}

}  // namespace whimbrel::transforms
