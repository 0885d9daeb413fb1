#include <algorithm>
#include <utility>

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
  if (result.size() == 0) return {result};
  auto* coordinates = result.data<int64_t>();
  Extents rows = mask.shape();
  const int64_t length = std::exchange(rows[rows.size() - 1], 1);
  int64_t* const columns = coordinates + (mask.rank() - 1) * count;
  int64_t found = 0;
  for_each_index(rows, [&](const Extents& row, int64_t number) {
    // Each place is written, and kept if it is set. A branch on that would be guessed wrong.
    const bool* line = is_set.data() + number * length;
    int64_t next = found;
    for (int64_t i = 0, end = length, all = count; i < end && next < all; ++i) {
      columns[next] = i;
      next += line[i] ? 1 : 0;
    }
    for (size_t axis = 0; axis + 1 < row.size(); ++axis)
      std::fill_n(coordinates + axis * count + found, next - found, row[axis]);
    found = next;
  });
  return {result};
}

}  // namespace whimbrel
