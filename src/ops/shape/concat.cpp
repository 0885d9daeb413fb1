#include "core/strides.h"
#include "ops/checks.h"
#include "ops/shape/strided_copy.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

Type Concat::infer(const Inputs& in) const {
  require_one_dtype(in);
  const size_t joined = resolve_axis(axis, in[0].rank());
  Shape shape = in[0].shape;
  for (size_t i = 1; i < in.size(); ++i) {
    const Shape& part = in[i].shape;
    bool fits = part.rank() == shape.rank();
    for (size_t k = 0; fits && k < shape.rank(); ++k) {
      fits = k == joined || may_equal(shape[k], part[k]);
      shape[k] = k == joined ? shape[k] + part[k] : more_precise(shape[k], part[k]);
    }
    require(fits, "expected input {} to match {} on all axes but {}, but found {}", i, in[0].shape,
            joined, part);
  }
  return in[0].with_shape(shape);
}

void Concat::evaluate(InTensors in, OutTensors out) const {
  const size_t joined = resolve_axis(axis, out[0].rank());
  Strided to{strides_of(out[0].shape())};
  for (const Tensor& part : in) {
    strided_copy(part.shape(), part, {strides_of(part.shape())}, out[0], to);
    to.first += part.shape().product(joined);
  }
}

}  // namespace whimbrel
