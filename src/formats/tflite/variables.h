#pragma once

// Variable tensors and resource variables. While a graph is built each has a latest value, and in
// the end those of the main graph become its state.

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel::tflite {

class Variables {
 public:
  /// Those of a branch or a loop, which are all handed in.
  Variables() = default;
  /// Those of a main graph.
  explicit Variables(Graph& graph) : graph_(&graph) {}

  bool has(const std::string& name) const { return latest_.contains(name); }
  /// Adds an input that carries a variable from run to run.
  void declare(const std::string& name, const Tensor& initial);
  Value read(const std::string& name) const;
  void write(const std::string& name, Value value) { latest_[name] = value; }
  const std::map<std::string, Value>& latest() const { return latest_; }

  /// Whether this subgraph, which sets the first values, is yet to run. It is not afterwards.
  bool claim_initializer(int64_t subgraph);
  /// Whether any operator assigns a resource variable, other than to set its first value.
  bool are_assigned = true;

  /// Adds the outputs that carry the declared variables.
  void finish();

 private:
  Graph* graph_ = nullptr;
  std::map<std::string, Value> latest_;
  std::vector<State> states_;
  std::set<int64_t> initializers_;
};

}  // namespace whimbrel::tflite
