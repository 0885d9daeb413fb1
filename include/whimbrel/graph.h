#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "whimbrel/accessor.h"
#include "whimbrel/op.h"
#include "whimbrel/quantization.h"
#include "whimbrel/value.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// A result of a graph, under the name by which callers ask for it.
struct GraphOutput {
  std::string name;
  Value value;
  Accessor sink{};
};

/// An input that a context feeds from an output of its previous run.
struct State {
  std::string input;
  std::string output;
  Tensor initial;
};

/// A network: inputs, constants and nodes, connected by values. Nodes are added through a Builder.
/// Copies are deep, but share the contents of constants. An edit that fails changes nothing.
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
  /// Puts the inputs in this order. Those that are left out must be unused, and are removed.
  void set_inputs(std::vector<Value> inputs);
  /// Replaces the list of outputs. Those that carry state must stay in it.
  void set_outputs(std::vector<GraphOutput> outputs);

  /// Puts a chain of transforms before an input, which keeps its name and takes what the first
  /// transform takes. The chain's other named results feed the inputs of the same names, or those
  /// that `bindings` gives for them. Each gets a batch axis if it lacks one, and is quantised as
  /// its input is. Any other mismatch is an error that leaves the graph as it was.
  ///
  /// If the chain gives several items and the network takes one at a time, it runs once for each,
  /// and its outputs are joined.
  void prepend(std::string_view input, const std::vector<Op>& transforms,
               const std::map<std::string, std::string>& bindings = {});
  /// Puts a chain of transforms behind these outputs, which are dequantised first, and replaces
  /// them with its results. It may also read, by name, other outputs and what `prepend` has made.
  void append(const std::vector<std::string>& outputs, const std::vector<Op>& transforms);

  std::span<const Value> inputs() const;
  std::span<const GraphOutput> outputs() const;
  std::span<const State> states() const;
  /// The nodes, each after those that it reads from.
  std::vector<Node> nodes() const;
  /// The edges that are connected, by the order of their nodes.
  std::vector<Use> edges() const;
  /// The value of this name, or else the first output of the node of this name.
  Value find(std::string_view name) const;
  size_t node_id_limit() const;
  size_t value_id_limit() const;

  /// Where the graph came from, such as its file. Error messages begin with it.
  const std::string& source() const;
  void set_source(std::string source);
  /// The file's own annotations.
  std::map<std::string, std::string>& metadata();
  const std::map<std::string, std::string>& metadata() const;
  /// What the integers of quantised inputs and outputs stand for, by their names.
  std::map<std::string, Quantization>& quantizations();
  const std::map<std::string, Quantization>& quantizations() const;

  void set_name(Value value, std::string name);
  void set_backend(Node node, std::string backend);

  // Each of these infers again all that depends on what it changes.
  void set_type(Value input, Type type);
  void set_constant(Value constant, const Tensor& contents);
  /// Keeps the type. The buffer must be of exactly its size, and must not change afterwards.
  void set_buffer(Value constant, std::shared_ptr<Buffer> buffer);
  /// A constant's elements, to read and write. Writes count from `unmap`, and for this graph only.
  Tensor map(Value constant);
  void unmap(Value constant);
  /// Makes the edge read `value`, in the place of what it read before.
  void connect(Use edge, Value value);

  /// Leaves the edge dangling. The graph cannot be copied or compiled until it is connected again.
  void disconnect(Use edge);
  /// An error if an edge dangles or a constant is still mapped.
  void validate() const;

  /// For an input, a constant or an output. Each context gets a copy of those that are not on
  /// constants.
  void set_accessor(Value value, Accessor accessor);
  /// Null if there is none.
  const Accessor* accessor(Value value) const;
  Accessor extract_accessor(Value value);
  /// False without an accessor, or without contents: those of other values belong to a context.
  bool call_accessor(Value value);
  /// Calls the accessor of each constant, and then removes it. Compiling begins with this.
  void fill_constants();

  /// Makes all that read `from` read `to`, then removes the nodes and constants that this leaves
  /// unused. An error if `to` depends on `from`.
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
  void release(Value value, Node heir = {});
  void describe(Value value, Descriptor descriptor);
  void infer_from(std::span<const Use> readers, const std::function<void()>& undo);

  std::unique_ptr<Storage> storage_;
};

/// The graph in Graphviz's language.
std::string to_dot(const Graph& graph);

/// Adds nodes to a graph. Each is validated, and its outputs are inferred, as it is added.
class Builder {
 public:
  /// New nodes get `name`, which error messages and profiles show.
  explicit Builder(Graph& graph, std::string name = {});
  /// For rewrites: new nodes take the name, back end and position of the node that they replace.
  Builder(Graph& graph, Node replaced);

  /// Where an operator refuses an input's rank, axes of extent 1 are removed until it accepts,
  /// leading ones first. `declare` then ignores such axes too.
  Builder& allow_expanded_dims(bool allow = true) {
    allows_expanded_dims_ = allow;
    return *this;
  }

  /// Adds an operator with one output, and gives that output.
  Value add(Op op, const std::vector<Value>& inputs);
  /// Adds an operator with any number of outputs.
  Node add_node(Op op, const std::vector<Value>& inputs);

  /// The value under the type that the caller expects of it. An error if it has another.
  Value declare(Value value, const Type& declared);

  Value constant(Tensor contents) { return graph_.add_constant(std::move(contents)); }
  /// A constant of rank 0.
  Value scalar(double number, DType dtype);
  /// A constant of rank 1 and type i64, as shapes and indices are.
  Value integers(const std::vector<int64_t>& numbers) { return constant(Tensor::of(numbers)); }

  Graph& graph() const { return graph_; }

 private:
  std::vector<Value> squeezed_for(const Op& op, std::vector<Value> inputs);

  Graph& graph_;
  std::string name_;
  Node replaced_;
  bool allows_expanded_dims_ = false;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
