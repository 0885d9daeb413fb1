#include "core/strides.h"
#include "ops/checks.h"
#include "ops/shape/strided_copy.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

Extents Transpose::permutation(size_t rank) const {
  require(perm.empty() || perm.size() == rank, "expected a permutation of {} axes, but it has {}",
          rank, perm.size());
  resolve_axes(perm, rank);
  Extents order;
  for (size_t i = 0; i < rank; ++i) {
    order.push_back(
        static_cast<int64_t>(perm.empty() ? rank - 1 - i : resolve_axis(perm[i], rank)));
  }
  return order;
}

Type Transpose::infer(const Inputs& in) const {
  std::vector<Dim> dims;
  for (const int64_t axis : permutation(in[0].rank())) dims.push_back(in[0].shape[axis]);
  return in[0].with_shape(dims);
}

void Transpose::evaluate(InTensors in, OutTensors out) const {
  const Extents strides = strides_of(in[0].shape());
  Strided from;
  for (const int64_t axis : permutation(in[0].rank())) from.strides.push_back(strides[axis]);
  strided_copy(in[0], from, out[0]);
}

}  // namespace whimbrel
