#include <algorithm>

#include "core/strides.h"
#include "ops/checks.h"
#include "whimbrel/ops/sequence.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

Tensor equal_parts(int64_t extent, int64_t part) {
  require(part > 0, "expected parts of a positive extent, but found {}", part);
  Tensor extents(DType::i64, {extent > 0 ? (extent - 1) / part + 1 : 0});
  for (int64_t& each : extents.values<int64_t>()) extent -= each = std::min(extent, part);
  return extents;
}

}  // namespace

Type SplitToSequence::infer(const Inputs& in) const {
  require(in[0].is_tensor(), "expected a tensor, but found {}", in[0]);
  if (in.has(1)) require_integer(in[1], "extents");
  if (!in[0].shape.is_ranked()) return {in[0].dtype, in[0].shape, Kind::sequence};
  std::vector<Dim> dims = in[0].shape.dims();
  const auto place = dims.erase(dims.begin() + resolve_axis(axis, dims.size()));
  if (in.has(1)) dims.insert(place, Dim::unknown());
  return {in[0].dtype, dims, Kind::sequence};
}

std::vector<Datum> SplitToSequence::compute(std::span<const Datum> in) const {
  const Tensor& x = in[0].tensor();
  const bool keeps_axis = in.size() > 1;
  Tensor extents = keeps_axis ? in[1].tensor() : Tensor::scalar<int64_t>(1);
  const int64_t extent = x.shape()[resolve_axis(axis, x.rank())];
  if (extents.rank() == 0) extents = equal_parts(extent, extents.integer_at(0));
  if (extents.size() == 0 && extent == 0) return {Sequence()};
  Sequence parts = evaluate(Split{axis, extents.size()}, {x, extents});
  if (!keeps_axis) {
    for (Tensor& part : parts) part = evaluate(Squeeze{{axis}}, {part})[0];
  }
  return {parts};
}

}  // namespace whimbrel
