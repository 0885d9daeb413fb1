#pragma once

// What the handles Value and Node refer to. Removed entries stay, empty, so that no handle dangles.

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel {

enum class Role : uint8_t { input, constant, result };

struct ValueData {
  size_t id = 0;
  std::string name;
  Descriptor descriptor;
  Role role = Role::input;
  Node producer{};
  std::vector<Use> uses{};
  std::vector<size_t> graph_outputs{};  // its positions among them
};

struct NodeData {
  size_t id = 0;
  size_t position = 0;  // orders the nodes wherever their edges do not
  std::string name;
  std::string backend{};
  Op op;
  std::vector<Value> inputs{};
  std::vector<size_t> use_positions{};  // of each input in its value's `uses`, to unlink at once
  std::vector<Value> outputs{};
  bool removed = false;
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
  std::deque<ValueData> values;
  std::deque<NodeData> nodes;
  std::vector<Value> inputs;
  std::vector<GraphOutput> outputs;
  std::vector<State> states;
  std::string source;
  std::map<std::string, std::string> metadata;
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

  static void link(Use edge, Value value);
  static void unlink(Use edge);
  static size_t level_of(Value value);
  bool depends_on(Value value, Value ancestor);
};

void check_input_type(const std::string& name, const Type& type);

}  // namespace whimbrel
