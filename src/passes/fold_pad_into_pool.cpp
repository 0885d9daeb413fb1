// Padding that cannot change a window's result becomes a pool's own: minus infinity before a
// maximum, and zeros before a mean, which then counts its padding.

#include <algorithm>
#include <cmath>

#include "ops/nn/window.h"
#include "passes/constant_inputs.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

bool is_plain(const Pool& pool) {
  return pool.padding == Padding::as_given && !pool.ceil_mode &&
         std::ranges::all_of(pool.pads, [](int64_t amount) { return amount == 0; }) &&
         std::ranges::all_of(pool.dilations, [](int64_t step) { return step == 1; });
}

Value absorb_pad(Builder& builder, Node node) {
  const auto* pool = node.op().as<Pool>();
  if (pool == nullptr || !is_plain(*pool) ||
      !is_padded_with(node.input(0), pool->pooling == Pooling::max ? -INFINITY : 0)) {
    return {};
  }
  const Node pad = node.input(0).producer();
  const Tensor& amounts = pad.input(1).constant();

  const size_t rank = pool->kernel.size() + 2;
  Pool merged = *pool;
  merged.count_padding = pool->pooling == Pooling::average;
  merged.pads.clear();
  for (int64_t i = 0; i < amounts.size(); ++i) {
    const bool is_spatial = i % rank != 0 && i % rank != channel_axis(pool->layout, rank);
    // No window may lie wholly in the padding.
    const int64_t limit = is_spatial ? pool->kernel[merged.pads.size() % pool->kernel.size()] : 1;
    if (amounts.integer_at(i) < 0 || amounts.integer_at(i) >= limit) return {};
    if (is_spatial) merged.pads.push_back(amounts.integer_at(i));
  }
  return builder.add(merged, {pad.input(0)});
}

}  // namespace

bool fold_pad_into_pool(Graph& graph) { return rewrite_f32_nodes(graph, absorb_pad); }

}  // namespace whimbrel
