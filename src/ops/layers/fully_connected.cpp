#include "core/check.h"
#include "ops/checks.h"
#include "ops/layers/composer.h"
#include "whimbrel/ops/layers.h"

namespace whimbrel {

Type FullyConnected::infer(const Inputs& in) {
  require_one_dtype(in);
  require_min_rank(in[0], 2, "data");
  const Dim depth = in[0].shape.product(1);
  require(may_equal(in[1].shape, {Dim::unknown(), depth}),
          "expected weights of shape [outputs,{}] for {}, but found {}", depth, in[0], in[1]);
  const Dim& outputs = in[1].shape[0];
  if (in.has(2)) require_broadcasts_to(in[2].shape, {outputs}, "a bias");
  return in[0].with_shape({in[0].shape[0], outputs});
}

Value FullyConnected::decompose(Builder& builder, std::span<const Value> in) {
  Composer c(builder);
  const Value product = c.add(MatMul{}, {c.add(Flatten{}, {in[0]}), c.add(Transpose{}, {in[1]})});
  return in.size() > 2 && in[2] ? c.add(Add{}, {product, in[2]}) : product;
}

}  // namespace whimbrel
