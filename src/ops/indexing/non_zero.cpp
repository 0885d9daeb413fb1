#include <algorithm>

#include "core/strides.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel {

Type NonZero::infer(const Inputs& in) {
  require(in[0].is_tensor() && in[0].dtype == DType::boolean, "expected bool, but found {}", in[0]);
  const Dim rank = in[0].shape.is_ranked() ? static_cast<int64_t>(in[0].rank()) : Dim::unknown();
  return {DType::i64, {rank, Dim::unknown()}};
}

std::vector<Datum> NonZero::compute(std::span<const Datum> in) {
  const Tensor& mask = in[0].tensor();
  const std::span is_set = mask.values<bool>();
  const int64_t count = std::ranges::count(is_set, true);
  Tensor result(DType::i64, {static_cast<int64_t>(mask.rank()), count});
  auto* coordinates = result.data<int64_t>();
  int64_t column = 0;
  for_each_index(mask.shape(), [&](const Extents& index, int64_t position) {
    if (!is_set[position]) return;
    for (size_t axis = 0; axis < index.size(); ++axis)
      coordinates[axis * count + column] = index[axis];
    ++column;
  });
  return {result};
}

}  // namespace whimbrel
