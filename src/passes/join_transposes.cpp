// Two Transposes with only views between them move each element twice. If the axes on both sides of
// the views are made of the same factors, one Transpose of those factors does the same. That covers
// channel shuffles, and DepthToSpace in any of its spellings, beside a change of layout.

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "passes/backend_passes.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

struct Factor {
  Dim extent;
  size_t before;  // the axis that it is part of, before the views and after them
  size_t after;
};

// In the order in which both shapes have them. Nothing if an axis straddles one of the other shape.
std::optional<std::vector<Factor>> common_factors(Shape before, Shape after) {
  const auto divides = [](const Dim& part, const Dim& whole) {
    return whole / part * part == whole;
  };
  std::vector<Factor> factors;
  for (size_t i = 0, j = 0;;) {
    while (i < before.rank() && before[i] == 1) ++i;
    while (j < after.rank() && after[j] == 1) ++j;
    if (i == before.rank() && j == after.rank()) return factors;
    if (i == before.rank() || j == after.rank() || factors.size() == max_rank) return std::nullopt;
    const Dim extent = divides(before[i], after[j]) ? before[i] : after[j];
    if (!divides(extent, before[i])) return std::nullopt;
    factors.push_back({extent, i, j});
    before[i] = before[i] / extent;
    after[j] = after[j] / extent;
  }
}

// What Reshape takes for this shape, if at most one extent is left for it to work out.
std::optional<std::vector<int64_t>> entries_of(const Shape& shape) {
  std::vector<int64_t> entries;
  for (const Dim& dim : shape) entries.push_back(dim.is_constant() ? dim.value() : -1);
  if (std::ranges::count(entries, -1) > 1 || std::ranges::count(entries, 0) > 0)
    return std::nullopt;
  return entries;
}

// Kernels move tiles of the two axes that are innermost, in the source and in the target. A short
// one would leave them mostly empty, unless the other is its neighbour.
bool has_whole_tiles(const std::vector<Dim>& extents, const std::vector<int64_t>& perm) {
  const auto is_short = [](const Dim& extent) {
    return extent.is_constant() && extent.value() < 4;
  };
  const int64_t last = std::ssize(perm) - 1;
  if (last < 1 || perm.back() == last) return true;
  return (!is_short(extents.back()) || perm[last - 1] == last) &&
         (!is_short(extents[perm.back()]) || perm.back() == last - 1);
}

Value join(Builder& builder, Node first, Node second) {
  const Shape& middle = first.output().shape();
  const Shape& viewed = second.input(0).shape();
  if (!middle.is_ranked() || !viewed.is_ranked()) return {};
  const auto factors = common_factors(middle, viewed);
  if (!factors) return {};
  const Extents from = first.op().as<Transpose>()->permutation(middle.rank());
  const Extents to = second.op().as<Transpose>()->permutation(viewed.rank());

  std::vector<Factor> stored = *factors;
  std::ranges::stable_sort(stored, {}, [&](const Factor& factor) { return from[factor.before]; });
  std::vector<Dim> extents(stored.size());
  std::ranges::transform(stored, extents.begin(), &Factor::extent);
  std::vector<int64_t> perm(stored.size());
  std::iota(perm.begin(), perm.end(), 0);
  std::ranges::sort(perm, {}, [&](int64_t i) {
    const auto axis = std::ranges::find(to, static_cast<int64_t>(stored[i].after)) - to.begin();
    return std::pair(axis, stored[i].before);
  });

  const auto parted = entries_of(extents);
  const auto merged = entries_of(second.output().shape());
  if (!parted || !merged || !has_whole_tiles(extents, perm)) return {};
  Value x = first.input(0);
  if (!std::ranges::is_sorted(perm)) {
    x = builder.add(Transpose{perm}, {builder.add(Reshape{}, {x, builder.integers(*parted)})});
  }
  return builder.add(Reshape{}, {x, builder.integers(*merged)});
}

}  // namespace

void join_transposes(Graph& graph, const std::string& backend) {
  rewrite_nodes(graph, [&](Builder& builder, Node node) -> Value {
    if (node.backend() != backend || !node.op().is<Transpose>()) return {};
    for (Value x = node.input(0); x.sole_consumer() && x.producer(); x = x.producer().input(0)) {
      const Node earlier = x.producer();
      if (earlier.backend() != backend) break;
      if (earlier.op().is<Transpose>()) return join(builder, earlier, node);
      if (!earlier.op().traits().view) break;
    }
    return {};
  });
}

}  // namespace whimbrel
