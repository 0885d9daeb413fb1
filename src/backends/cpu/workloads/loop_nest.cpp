#include "backends/cpu/workloads/loop_nest.h"

#include <algorithm>

#include "core/strides.h"

namespace whimbrel::cpu {

LoopNest::LoopNest(const Extents& full_shape, const std::vector<Extents>& full_strides,
                   size_t min_rank)
    : strides(full_strides.size()) {
  // Built from the innermost axis outwards, and turned round at the end.
  for (size_t axis = full_shape.size(); axis-- > 0;) {
    if (full_shape[axis] == 1) continue;
    bool merges = !shape.empty();
    for (size_t i = 0; i < strides.size() && merges; ++i) {
      merges = full_strides[i][axis] == strides[i].back() * shape.back();
    }
    if (merges) {
      shape[shape.size() - 1] *= full_shape[axis];
      continue;
    }
    shape.push_back(full_shape[axis]);
    for (size_t i = 0; i < strides.size(); ++i) strides[i].push_back(full_strides[i][axis]);
  }
  while (shape.size() < min_rank) {
    shape.push_back(1);
    for (Extents& input : strides) input.push_back(0);
  }
  std::ranges::reverse(shape);
  for (Extents& input : strides) std::ranges::reverse(input);
}

LoopNest broadcast_nest(const Operation& operation, size_t min_rank) {
  const Extents shape = operation.out[0].shape.extents();
  std::vector<Extents> strides(operation.in.size());
  for (size_t i = 0; i < strides.size(); ++i) {
    strides[i] = broadcast_strides(operation.in[i].shape.extents(), shape.size());
  }
  return {shape, strides, min_rank};
}

}  // namespace whimbrel::cpu
