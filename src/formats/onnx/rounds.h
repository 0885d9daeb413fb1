#pragma once

// Building the body of a Loop.

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel::onnx {

using Values = std::vector<Value>;

Values joined(Values first, std::span<const Value> second);

/// Gives `graph` a further input, or one for each of `values`, of its type.
Value add_input(Graph& graph, const Type& type);
Values add_inputs_like(Graph& graph, std::span<const Value> values);

/// The graph that a Loop runs, while it is being built.
struct Round {
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  Builder builder{*graph};
  Value number = graph->add_input("round", {DType::i64});
  Value yes = graph->add_constant(Tensor::scalar(true));

  Subgraph finish(Value condition, std::span<const Value> results) const;
};

/// The first of `counts`, which are i64 scalars or lists of one. A run fails unless they are equal.
Value common_count(Builder& builder, std::span<const Value> counts);

/// Loops over the first axis of each of `scanned`. `step` adds one round: it takes the states, a
/// slice of each of `scanned` and the captures, and gives the next states and what to stack.
Values scan_first_axes(Builder& builder, std::span<const Value> states,
                       std::span<const Value> scanned, std::span<const Value> captures,
                       const std::function<Values(Builder&, const Values&)>& step);

}  // namespace whimbrel::onnx
