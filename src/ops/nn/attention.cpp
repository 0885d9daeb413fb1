#include <utility>

#include "core/check.h"
#include "ops/checks.h"
#include "ops/shape/transpose.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

Shape batch_of(const Shape& shape) { return std::vector<Dim>(shape.begin(), shape.end() - 2); }

Shape matrices(const Shape& batch, const Dim& rows, const Dim& columns) {
  std::vector<Dim> dims = batch.dims();
  dims.insert(dims.end(), {rows, columns});
  return dims;
}

}  // namespace

Type Attention::infer(const Inputs& in) {
  require_float(in[0], "queries");
  require_one_dtype(in);
  require_min_rank(in[0], 2, "queries");
  const Shape& q = in[0].shape;
  const Shape& k = in[1].shape;
  const Shape& v = in[2].shape;
  require(k.rank() == q.rank() && v.rank() == q.rank(),
          "expected keys and values of rank {}, but found {} and {}", q.rank(), k, v);
  const size_t row = q.rank() - 2;
  require(may_equal(q.back(), k.back()), "expected keys of depth {}, but found {}", q.back(),
          k.back());
  require(may_equal(k[row], v[row]), "expected {} values, one for each key, but found {}", k[row],
          v[row]);
  const Shape batch = broadcast(broadcast(batch_of(q), batch_of(k)), batch_of(v));
  if (in.has(3)) require_broadcasts_to(in[3].shape, matrices(batch, q[row], k[row]), "a mask");
  return in[0].with_shape(matrices(batch, q[row], v.back()));
}

Value Attention::decompose(Builder& builder, std::span<const Value> in) const {
  if (!in[1].shape().is_ranked()) fail(ErrorCode::unsupported, "the keys' rank is not known");
  require_min_rank(in[1].type(), 2, "keys");
  const Value columns = builder.add(of_matrices(in[1].shape().rank()), {in[1]});
  const Expression x = Expression::input(0);
  Value scores = builder.add(MatMul{}, {in[0], columns});
  scores = builder.add(Formula{x * scale}, {scores});
  if (in.size() > 3 && in[3]) scores = builder.add(Add{}, {scores, in[3]});
  Value weights = builder.add(Softmax{}, {scores});
  if (zero_nan_weights) weights = builder.add(Formula{select(equal(x, x), x, 0)}, {weights});
  return builder.add(MatMul{}, {weights, in[2]});
}

}  // namespace whimbrel
