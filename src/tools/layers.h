#pragma once

// A model's layers, numbered through all its subgraphs, and edits of them on a copy.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel::tools {

/// A convolution or a matrix product, on floats or integers, with constant weights.
bool is_layer(Node node);

struct Layer {
  Node node;
  size_t index = 0;
  std::string name;  ///< The node's, made unique.
};

/// A copy of the graph, in which `edit` has been given the layers of each graph and subgraph, in
/// the order of their nodes. The same graph always numbers its layers in the same way.
Graph edit_layers(const Graph& graph,
                  const std::function<void(Graph&, std::span<const Layer>)>& edit);

/// Visits the nodes of the graph and of its subgraphs.
void for_each_node(const Graph& graph, const std::function<void(Node)>& visit);

/// After the rewrites that hold on any device, so that norms are part of the weights. It can still
/// be saved and appended to, once `without_kept_results` has been called on it.
Graph simplified(Graph graph);
Graph without_kept_results(Graph graph, size_t outputs);

/// The axis of a layer's data, or of its result, that runs over the channels.
size_t channel_axis_of(Node layer, Value value);

/// With the axis of the channels moved to the end, and back from there.
Value with_channels_last(Builder& builder, Value value, size_t channel_axis);
Value with_channels_at(Builder& builder, Value value, size_t channel_axis);

/// Gives the same value, after `watcher` has seen it as f32 rows of channels in each run.
using Watcher = std::function<void(std::span<const float> rows, int64_t channels)>;
Value watch(Builder& builder, Value value, size_t channel_axis, size_t serial, Watcher watcher);

}  // namespace whimbrel::tools
