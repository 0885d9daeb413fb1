#pragma once

// What the handles Value and Node refer to. Removed entries stay, empty, so that no handle dangles.

#include <deque>
#include <map>
#include <memory_resource>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/name_index.h"
#include "graph/memory.h"
#include "whimbrel/graph.h"

namespace whimbrel {

enum class Role : uint8_t { input, constant, result };

// What every sweep reads comes first, here and in NodeData, so that it takes few cache lines.
struct ValueData {
  size_t id = 0;
  Node producer{};
  std::pmr::vector<Use> uses{};
  Descriptor descriptor;
  Role role = Role::input;
  std::vector<size_t> graph_outputs{};  // its positions among them
  std::string name;
};

struct NodeData {
  size_t id = 0;
  bool removed = false;
  bool is_stale = false;  // what is known of an input has changed since the node was inferred
  Op op;
  std::pmr::vector<Value> inputs{};
  std::pmr::vector<Value> outputs{};
  std::string backend{};
  size_t position = 0;  // orders the nodes wherever their edges do not
  std::string name;
  // Of each input in its value's `uses`, to unlink at once.
  std::pmr::vector<size_t> use_positions{};
  size_t first_edge = 0;
  std::vector<size_t> dangling{};  // inputs that were disconnected, rather than left out

  // Never below the level of a node that it reads from, so that a search for a cycle ends early.
  size_t level = 0;
  size_t last_search = 0;

  std::vector<std::string> sources{};  // its own; none if a rewrite made it
  std::vector<Node> origins{};         // the nodes whose work it took over
  bool has_successor = false;          // is among the origins of a node that was built in its place
};

struct Graph::Storage {
  // Passes sweep a graph in about the order in which it was built. Laid out in that order, one that
  // has outgrown the caches is still read at the speed of a stream.
  GraphMemory memory;
  std::pmr::deque<ValueData> values{&memory};
  std::pmr::deque<NodeData> nodes{&memory};
  // Every pass asks for the order, and most change nothing. Threads may share a const graph.
  std::optional<std::vector<Node>> order;
  std::mutex order_mutex;

  std::vector<Value> inputs;
  std::vector<GraphOutput> outputs;
  std::vector<State> states;
  NameIndex input_names;
  NameIndex output_names;
  NameIndex state_inputs;
  NameIndex state_outputs;
  std::string source;
  std::map<std::string, std::string> metadata;
  std::map<std::string, Quantization> quantizations;
  std::map<size_t, Accessor> sources;  // by the value's id, here and below
  std::map<size_t, Tensor> mapped;
  size_t edge_count = 0;
  size_t searches = 0;

  /// An error if it is another graph's.
  ValueData& of(Value value);
  NodeData& of(Use edge);
  /// The same, and an error if an edit has removed it.
  void require_live(Value value);
  Accessor* accessor_of(Value value);
  /// Gives `to` the accessor of the input or constant `from`, unless it has one.
  void copy_source(const Storage& owner, Value from, Value to);

  Value add_value(Descriptor descriptor, std::string name);
  Node add_node(Op op, std::span<const Value> arguments, std::vector<Descriptor> results,
                std::string name, Node place);
  /// Makes the value's readers stale, if this tells them something new.
  static void describe(Value value, Descriptor descriptor);

  std::vector<Node> sorted_nodes();
  void link(Use edge, Value value);
  void unlink(Use edge);
  void relink(Use edge, Value value);
  static size_t level_of(Value value);
  bool depends_on(Value value, Value ancestor);
};

/// For a sweep that has reached `position`: starts to load the nodes that it will come to soon.
void prefetch_ahead(std::span<const Node> nodes, size_t position);

/// Whether an operator would infer the same from both. Large constants must share their memory.
bool tell_the_same(const Descriptor& a, const Descriptor& b);

void check_input_type(const std::string& name, const Type& type);

}  // namespace whimbrel
