#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "whimbrel/op.h"
#include "whimbrel/value.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// A result of a graph, under the name by which callers ask for it.
struct GraphOutput {
  std::string name;
  Value value;
};

/// An input that a context feeds from an output of its previous run.
struct State {
  std::string input;
  std::string output;
  Tensor initial;
};

/// A network: inputs, constants and nodes, connected by values. Nodes are added through a Builder.
/// Copies are deep, but share the contents of constants.
class Graph {
 public:
  Graph();
  Graph(const Graph& other);
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph other) noexcept;
  ~Graph();

  Value add_input(std::string name, Type type);
  /// Constants may be shared with other graphs: never change one in place.
  Value add_constant(Tensor contents, std::string name = {});
  void add_output(std::string name, Value value);
  void add_state(State state);

  /// Puts a chain of transforms before an input, which keeps its name and takes what the first
  /// transform takes. A batch axis is added if the chain's result lacks one. Any other mismatch is
  /// an error that leaves the graph as it was.
  void prepend(std::string_view input, const std::vector<Op>& transforms);

  std::span<const Value> inputs() const;
  std::span<const GraphOutput> outputs() const;
  std::span<const State> states() const;
  /// The nodes, each after those that it reads from.
  std::vector<Node> nodes() const;
  size_t node_id_limit() const;
  size_t value_id_limit() const;

  /// Where the graph came from, such as its file. Error messages begin with it.
  const std::string& source() const;
  void set_source(std::string source);
  /// The file's own annotations.
  std::map<std::string, std::string>& metadata();
  const std::map<std::string, std::string>& metadata() const;

  void set_name(Value value, std::string name);
  void set_backend(Node node, std::string backend);

  /// Makes all that read `from` read `to`, then removes the nodes and constants that this leaves
  /// unused. `to` must not depend on `from`.
  void replace(Value from, Value to);
  /// Removes the nodes that no output depends on.
  void remove_unused();
  /// Infers a node's outputs again, after an edit has told more about its inputs.
  void infer(Node node);
  /// Adds the nodes of `other`, reading `inputs` in the place of its own, and gives its outputs.
  std::vector<Value> splice(const Graph& other, std::span<const Value> inputs);

 private:
  friend class Builder;
  struct Storage;

  Value add_value(Descriptor descriptor, std::string name);
  Node add_node(Op op, std::span<const Value> inputs, std::string name, Node place);
  void release(Value value);

  std::unique_ptr<Storage> storage_;
};

/// Adds nodes to a graph. Each is validated, and its outputs are inferred, as it is added.
class Builder {
 public:
  /// New nodes get `name`, which error messages and profiles show.
  explicit Builder(Graph& graph, std::string name = {});
  /// For rewrites: new nodes take the name, back end and position of the node that they replace.
  Builder(Graph& graph, Node replaced);

  /// Adds an operator with one output, and gives that output.
  Value add(Op op, const std::vector<Value>& inputs);
  /// Adds an operator with any number of outputs.
  Node add_node(Op op, const std::vector<Value>& inputs);

  Value constant(Tensor contents) { return graph_.add_constant(std::move(contents)); }
  /// A constant of rank 0.
  Value scalar(double number, DType dtype);
  /// A constant of rank 1 and type i64, as shapes and indices are.
  Value integers(const std::vector<int64_t>& numbers) { return constant(Tensor::of(numbers)); }

  Graph& graph() const { return graph_; }

 private:
  Graph& graph_;
  std::string name_;
  Node replaced_;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
