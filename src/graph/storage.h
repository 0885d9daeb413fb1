#pragma once

// What the handles Value and Node refer to. Removed entries stay, empty, so that no handle dangles.

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel {

struct ValueData {
  size_t id = 0;
  std::string name;
  Descriptor descriptor;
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
};

struct Graph::Storage {
  std::deque<ValueData> values;
  std::deque<NodeData> nodes;
  std::vector<Value> inputs;
  std::vector<GraphOutput> outputs;
  std::vector<State> states;
  std::string source;
  std::map<std::string, std::string> metadata;
};

}  // namespace whimbrel
