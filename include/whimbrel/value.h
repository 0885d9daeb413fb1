#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "whimbrel/type.h"

namespace WHIMBREL_PUBLIC whimbrel {

class Node;
class Op;
struct NodeData;
struct Use;
struct ValueData;

/// Refers to a graph input, a constant or a node's output. Valid for as long as its graph.
class Value {
 public:
  /// No value: converts to false. Stands for an optional input that is left out.
  Value() = default;

  explicit operator bool() const { return data_ != nullptr; }
  /// Unique in its graph, and below `Graph::value_id_limit()`.
  size_t id() const;
  const std::string& name() const;
  const Descriptor& descriptor() const;
  const Type& type() const { return descriptor().type; }
  const Shape& shape() const { return type().shape; }
  DType dtype() const { return type().dtype; }
  /// Its contents if they are constant; otherwise no tensor.
  const Tensor& constant() const { return descriptor().constant; }

  /// No node for a graph input or a constant.
  Node producer() const;
  /// The node inputs that read it, in no particular order.
  std::span<const Use> uses() const;
  bool is_graph_output() const;
  /// The node that reads it, if it is read exactly once and is not a graph output.
  Node sole_consumer() const;

  bool operator==(const Value&) const = default;

 private:
  friend class Graph;
  explicit Value(ValueData* data) : data_(data) {}

  ValueData* data_ = nullptr;
};

/// Refers to one application of an operator. Valid for as long as its graph.
class Node {
 public:
  /// No node: converts to false.
  Node() = default;

  explicit operator bool() const { return data_ != nullptr; }
  /// Unique in its graph, and below `Graph::node_id_limit()`.
  size_t id() const;
  const std::string& name() const;
  const Op& op() const;
  std::span<const Value> inputs() const;
  std::span<const Value> outputs() const;
  /// No value if that input is left out.
  Value input(size_t index) const { return index < inputs().size() ? inputs()[index] : Value(); }
  Value output(size_t index = 0) const { return outputs()[index]; }
  /// The back end that the node is placed on; empty before placement.
  const std::string& backend() const;
  /// The names of the original nodes whose work it does: its own, unless a rewrite made it.
  std::vector<std::string> sources() const;
  /// Whether an edit has taken it out of the graph.
  bool is_removed() const;

  bool operator==(const Node&) const = default;

 private:
  friend class Graph;
  friend struct Use;
  explicit Node(NodeData* data) : data_(data) {}

  NodeData* data_ = nullptr;
};

/// An edge: `node.input(input)` reads the value.
struct Use {
  Node node;
  size_t input = 0;

  /// Unique in its graph, and the same whatever the edge is connected to.
  size_t id() const;
  /// No value while it is disconnected.
  Value value() const { return node.input(input); }

  bool operator==(const Use&) const = default;
};

/// `node "conv3" (Conv)`, as error messages name it.
std::string to_string(Node node);

}  // namespace WHIMBREL_PUBLIC whimbrel
