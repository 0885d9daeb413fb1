#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "formats/onnx/blockers.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/tensors.h"
#include "whimbrel/graph.h"

namespace whimbrel::onnx {

/// Imports the nodes of one ONNX graph into a Graph, and knows what each name stands for.
class Scope {
 public:
  Scope(const GraphProto& proto, Graph& graph, TensorReader& tensors, int64_t opset);

  Graph& graph() const { return graph_; }
  TensorReader& tensors() const { return tensors_; }
  int64_t opset() const { return opset_; }

  bool is_initializer(std::string_view name) const { return initializers_.contains(name); }
  void define(std::string_view name, Value value);
  /// An initializer is read when it is first asked for.
  Value lookup(std::string_view name);

  /// Importing the nodes adds to these, and ends by throwing them.
  Blockers& blockers() { return blockers_; }
  /// Defines a name whose value cannot be made, so that the faults behind it are still found.
  void define_stand_in(std::string_view name, Value like = {});

  /// Adds the nodes, and makes their results the outputs of the Graph.
  void import_as_whole_graph();
  /// Adds the nodes of a subgraph to this scope's own Graph, and gives its results.
  std::vector<Value> import_inline(const GraphProto& proto);
  /// Makes a Graph of a subgraph. Its inputs are `captures`, which must list every name that it
  /// reads from outside, other than constants.
  Subgraph import_subgraph(const GraphProto& proto, std::span<const std::string_view> captures);

 private:
  Scope nested(const GraphProto& proto, Graph& graph);
  std::vector<Value> import_nodes();
  void import_node(const NodeProto& node);
  bool try_to_import(const NodeProto& node, bool reads_guesses);
  Value find_outside_nodes(std::string_view name);

  const GraphProto& proto_;
  Graph& graph_;
  TensorReader& tensors_;
  int64_t opset_;
  Scope* parent_ = nullptr;
  std::unordered_map<std::string_view, const Initializer*> initializers_;
  std::unordered_map<std::string_view, Value> values_;
  /// Outputs that their translator does not make. Only reading one is an error.
  std::unordered_map<std::string_view, const NodeProto*> unsupported_outputs_;
  Blockers blockers_;
  /// The stand-ins, and all that depends on them.
  std::unordered_set<std::string_view> guesses_;
};

}  // namespace whimbrel::onnx
