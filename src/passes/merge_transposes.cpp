// Two Transposes become one, and so does a Transpose between a Reshape that merges axes and one
// that parts them again.

#include <algorithm>
#include <vector>

#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

Value transposed(Builder& builder, Value x, const std::vector<int64_t>& perm) {
  return std::ranges::is_sorted(perm) ? x : builder.add(Transpose{perm}, {x});
}

bool is_view(Value value) { return value.producer() && value.producer().op().traits().view; }

Value merge_pair(Builder& builder, Node node) {
  const auto* outer = node.op().as<Transpose>();
  const auto* inner = outer != nullptr ? produced_by<Transpose>(node.input(0)) : nullptr;
  if (inner == nullptr || !node.output().shape().is_ranked()) return {};
  const size_t rank = node.output().shape().rank();
  const Extents first = inner->permutation(rank);
  std::vector<int64_t> perm;
  for (const int64_t axis : outer->permutation(rank)) perm.push_back(first[axis]);
  return transposed(builder, node.input(0).producer().input(0), perm);
}

// For each axis of `coarse`, the run of axes of `fine` that it is made of. Empty if there are none.
std::vector<std::vector<int64_t>> merged_axes(const Shape& fine, const Shape& coarse) {
  std::vector<std::vector<int64_t>> runs(coarse.rank());
  size_t next = 0;
  for (size_t axis = 0; axis < coarse.rank(); ++axis) {
    const bool leaves_ones = axis + 1 < coarse.rank() && coarse[axis + 1] == 1;
    Dim extent = 1;
    while (next < fine.rank() && (extent != coarse[axis] || (fine[next] == 1 && !leaves_ones))) {
      extent = extent * fine[next];
      runs[axis].push_back(static_cast<int64_t>(next++));
    }
    if (extent != coarse[axis]) return {};
  }
  if (next != fine.rank()) return {};
  return runs;
}

Value merge_through_views(Builder& builder, Node node) {
  if (!node.op().traits().view || !node.input(0).sole_consumer()) return {};
  const auto* transpose = produced_by<Transpose>(node.input(0));
  if (transpose == nullptr) return {};
  const Value coarse = node.input(0).producer().input(0);
  if (!is_view(coarse)) return {};
  const Value x = coarse.producer().input(0);
  const auto runs = merged_axes(x.shape(), coarse.shape());
  if (runs.empty() || !x.shape().is_ranked()) return {};

  std::vector<int64_t> perm;
  std::vector<Dim> dims;
  for (const int64_t axis : transpose->permutation(runs.size())) {
    perm.insert(perm.end(), runs[axis].begin(), runs[axis].end());
  }
  dims.reserve(perm.size());
  for (const int64_t axis : perm) dims.push_back(x.shape()[axis]);
  return node.output().shape() == dims ? transposed(builder, x, perm) : Value();
}

}  // namespace

bool merge_transposes(Graph& graph) {
  const bool merged_views = rewrite_nodes(graph, merge_through_views);
  return rewrite_nodes(graph, merge_pair) || merged_views;
}

}  // namespace whimbrel
