#include <algorithm>

#include "core/strides.h"
#include "ops/checks.h"
#include "ops/shape/strided_copy.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

Type Expand::infer(const Inputs& in) {
  const std::optional<std::vector<Dim>> entries = integer_list(in.descriptor(1), "a shape");
  if (!entries) return in[0].with_shape(Shape::unranked());
  require_rank_limit(entries->size());
  const Shape shape = *entries;
  require(std::ranges::none_of(shape, is_negative), "expected extents of 0 or more, but found {}",
          shape);
  return in[0].with_shape(broadcast(in[0].shape, shape));
}

void Expand::evaluate(InTensors in, OutTensors out) {
  strided_copy(in[0], {broadcast_strides(in[0].shape(), out[0].rank())}, out[0]);
}

}  // namespace whimbrel
