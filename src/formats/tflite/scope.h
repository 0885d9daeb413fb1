#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "formats/tflite/file.h"
#include "formats/tflite/variables.h"
#include "whimbrel/graph.h"

namespace whimbrel::tflite {

/// What a tensor stands for: a value or, if it is a resource, the name of a variable.
struct Binding {
  Value value{};
  std::string variable{};
};

/// Imports the operators of one subgraph into a Graph, and knows what each tensor stands for.
class Scope {
 public:
  Scope(File& file, int64_t subgraph, Graph& graph, Variables& variables, int depth = 0);

  File& file() const { return file_; }
  Graph& graph() const { return graph_; }
  Variables& variables() const { return variables_; }
  const schema::Subgraph& subgraph() const { return subgraph_; }
  const schema::Tensor& declaration(int64_t tensor) const {
    return at(subgraph_.tensors(), tensor, "tensor");
  }
  /// The scope of a subgraph that this one calls.
  Scope nested(int64_t subgraph, Graph& graph, Variables& variables) const;

  /// Adds the operators, on these inputs, and gives the outputs.
  std::vector<Binding> import(std::span<const Binding> inputs);

  /// A constant is read when it is first asked for. A variable tensor gives its latest value.
  Binding lookup(int64_t tensor);
  Value value_of(int64_t tensor);
  void define(int64_t tensor, Binding binding);
  /// Gives a variable tensor its next value.
  void update(int64_t tensor, Value value);

  /// A constant with its axes in another order, made once however many operators ask for it.
  Value transposed_constant(Value constant, const std::vector<int64_t>& perm);

 private:
  Value read_constant(const schema::Tensor& tensor);
  Value dequantize_blocks(const schema::Blocks& blocks, Value integers);
  std::string variable_name(int64_t tensor) const;
  std::string variable_of(int64_t tensor);

  File& file_;
  int64_t position_;
  const schema::Subgraph& subgraph_;
  Graph& graph_;
  Variables& variables_;
  int depth_;
  std::map<int64_t, Binding> bindings_;
  std::map<std::pair<size_t, std::vector<int64_t>>, Value> transposed_;
};

}  // namespace whimbrel::tflite
