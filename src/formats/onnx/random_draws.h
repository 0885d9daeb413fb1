#pragma once

// Operators are pure, so a model with random ones gets a state that counts its runs. Each context
// then draws the same numbers, and other ones in each of its runs.

#include <string_view>

#include "formats/onnx/proto.h"
#include "whimbrel/graph.h"

namespace whimbrel::onnx {

inline constexpr std::string_view draw_count_name = "(random draws)";

/// Gives each random node the count as its last input, and a seed if it has none. Tells whether
/// there is such a node.
bool connect_random_nodes(GraphProto& graph);

/// A count of its own for each round of a loop.
Value draws_in_round(Builder& builder, Value count, Value round);

/// Makes a state of the graph's input `count`.
void count_draws(Graph& graph, Value count);

}  // namespace whimbrel::onnx
