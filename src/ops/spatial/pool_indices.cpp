#include <cmath>

#include "core/dispatch.h"
#include "ops/math/accumulator.h"
#include "ops/nn/sliding.h"
#include "whimbrel/ops/regions.h"

namespace whimbrel {
namespace {

template <class T>
int64_t offset_of_max(const Sliding& sliding, const Extents& position, const T* x) {
  int64_t best = -1;
  sliding.for_each_tap(position, [&](int64_t offset, const Extents& /*tap*/) {
    const auto at = [&](int64_t place) { return static_cast<Comparable<T>>(x[place]); };
    if (best < 0 || (!std::isnan(at(best)) && !(at(offset) <= at(best)))) best = offset;
  });
  return best;
}

int64_t in_column_major(int64_t offset, const Extents& extents) {
  const Extents index = index_at(offset, extents);
  int64_t turned = 0;
  for (size_t axis = 0; axis < index.size(); ++axis)
    turned += index[axis] * extents.product(0, axis);
  return turned;
}

}  // namespace

Type PoolIndices::infer(const Inputs& in) const {
  const auto* op = pool.as<Pool>();
  require(op != nullptr && op->pooling == Pooling::max && op->layout == Layout::channels_first,
          "expected a channels-first Pool of maxima, but found {}", pool);
  return {DType::i64, in[0].shape.is_ranked() ? op->infer(in).shape : in[0].shape};
}

void PoolIndices::evaluate(InTensors in, OutTensors out) const {
  const Pool& op = *pool.as<Pool>();
  const Sliding sliding(Window(op), Extents(op.kernel), in[0].shape(), op.layout);
  const Extents extents = Extents(std::span(in[0].shape()).subspan(2));
  auto* next = out[0].data<int64_t>();
  visit_number(in[0].dtype(), [&]<class T>(T) {
    for (int64_t plane = 0; plane < in[0].shape().product(0, 2); ++plane) {
      const int64_t first = plane * extents.product();
      for_each_index(sliding.positions(), [&](const Extents& position, int64_t /*number*/) {
        const int64_t offset = offset_of_max(sliding, position, in[0].data<T>() + first);
        *next++ =
            offset < 0 ? -1 : first + (column_major ? in_column_major(offset, extents) : offset);
      });
    }
  });
}

}  // namespace whimbrel
