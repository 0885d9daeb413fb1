#pragma once

// The rewrites behind `simplify`. Each sweeps over a graph once, and tells whether it changed it.

#include <functional>
#include <span>

#include "whimbrel/graph.h"

namespace whimbrel {

bool widen_halves(Graph& graph);
bool remove_duplicates(Graph& graph);
bool fold_constants(Graph& graph);
bool fold_shapes(Graph& graph);
bool inline_branches(Graph& graph);
bool remove_no_ops(Graph& graph);
bool move_quantization(Graph& graph);
bool tabulate(Graph& graph);
bool fuse_quantized(Graph& graph);
bool remove_ordered_gathers(Graph& graph);
bool merge_transposes(Graph& graph);
bool merge_views(Graph& graph);
bool recognize_activations(Graph& graph);
bool recognize_layer_norm(Graph& graph);
bool recognize_attention(Graph& graph);
bool fold_pad_into_conv(Graph& graph);
bool fold_pad_into_pool(Graph& graph);
bool trim_kernels(Graph& graph);
bool remove_broadcasts(Graph& graph);
bool fold_scale_into_conv(Graph& graph);
bool fuse_pictures(Graph& graph);

/// Gives what may stand for the node's one output, or no value. It adds nodes only if it gives one.
using NodeRewrite = std::function<Value(Builder&, Node)>;

/// Offers each node with one output to `rewrite`, after the nodes that it reads from.
bool rewrite_nodes(Graph& graph, const NodeRewrite& rewrite);

/// The same for rewrites that round differently, which are offered only f32 tensors of known rank.
bool rewrite_f32_nodes(Graph& graph, const NodeRewrite& rewrite);

void replace_outputs(Graph& graph, Node node, std::span<const Value> values);

/// The attributes of the operator that makes a value, if that is a T; otherwise null.
template <Operator T>
const T* produced_by(Value value) {
  return value.producer() ? value.producer().op().as<T>() : nullptr;
}

}  // namespace whimbrel
