#include "ops/layers/composer.h"

#include "core/check.h"

namespace whimbrel {

Value Composer::floats(const std::vector<double>& numbers) {
  return builder_.constant(Tensor::of(std::vector<float>(numbers.begin(), numbers.end())));
}

std::vector<Value> Composer::outputs(Op op, const std::vector<Value>& inputs) {
  const Node node = builder_.add_node(std::move(op), inputs);
  return {node.outputs().begin(), node.outputs().end()};
}

Value Composer::count(Value extent) {
  const Value limit = add(Squeeze{{0}}, {extent});
  return cast(add(Range{}, {scalar(0, DType::i64), limit, scalar(1, DType::i64)}), DType::f32);
}

int64_t rank_to_compose(Value x) {
  if (!x.shape().is_ranked()) fail(ErrorCode::unsupported, "the rank of {} is unknown", x.type());
  return static_cast<int64_t>(x.shape().rank());
}

}  // namespace whimbrel
