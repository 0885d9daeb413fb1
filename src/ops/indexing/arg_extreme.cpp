#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/indexing/order.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel {
namespace {

template <class T>
int64_t find_extreme(const ArgExtreme& op, const T* first, int64_t extent, int64_t stride) {
  const int64_t step = op.last_of_ties ? -1 : 1;
  int64_t found = op.last_of_ties ? extent - 1 : 0;
  auto best = static_cast<Comparable<T>>(first[found * stride]);
  for (int64_t i = found, left = extent; left > 0; i += step, --left) {
    const auto x = static_cast<Comparable<T>>(first[i * stride]);
    if (is_nan(x)) return i;
    if (op.smallest ? x < best : x > best) {
      best = x;
      found = i;
    }
  }
  return found;
}

}  // namespace

Type ArgExtreme::infer(const Inputs& in) const {
  Shape shape = in[0].shape;
  if (shape.is_ranked()) {
    Dim& extent = shape[resolve_axis(axis, shape.rank())];
    require(extent != 0, "axis {} is empty, and so has no extreme", axis);
    extent = 1;
  }
  return {DType::i64, shape};
}

void ArgExtreme::evaluate(InTensors in, OutTensors out) const {
  const size_t along = resolve_axis(axis, in[0].rank());
  const int64_t extent = in[0].shape()[along];
  const int64_t inner = in[0].shape().product(along + 1);
  auto* next = out[0].data<int64_t>();
  visit_number(in[0].dtype(), [&]<class T>(T) {
    const T* x = in[0].data<T>();
    for (const T* end = x + in[0].size(); x != end; x += extent * inner) {
      for (int64_t i = 0; i < inner; ++i) *next++ = find_extreme(*this, x + i, extent, inner);
    }
  });
}

}  // namespace whimbrel
