#include "ops/shape/transpose.h"

#include <algorithm>
#include <numeric>

#include "core/strides.h"
#include "ops/checks.h"
#include "ops/shape/sources.h"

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

Strided source_of(const Transpose& transpose, const Extents& in) {
  const Extents strides = strides_of(in);
  Strided from;
  for (const int64_t axis : transpose.permutation(in.size())) from.strides.push_back(strides[axis]);
  return from;
}

void Transpose::evaluate(InTensors in, OutTensors out) const {
  strided_copy(in[0], source_of(*this, in[0].shape()), out[0]);
}

std::vector<int64_t> moving_axis(size_t rank, size_t from, size_t to) {
  std::vector<int64_t> perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  perm.erase(perm.begin() + static_cast<ptrdiff_t>(from));
  perm.insert(perm.begin() + static_cast<ptrdiff_t>(to), static_cast<int64_t>(from));
  return perm;
}

Tensor transposed(const Tensor& x, const Transpose& transpose) {
  Extents shape;
  Extents moved;
  for (const int64_t axis : transpose.permutation(x.rank())) {
    shape.push_back(x.shape()[axis]);
    if (shape.back() != 1) moved.push_back(axis);
  }
  return std::ranges::is_sorted(moved) ? x.reshaped(shape) : evaluate(transpose, {x})[0];
}

}  // namespace whimbrel
