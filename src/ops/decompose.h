#pragma once

#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel {

/// Adds the decomposition of a node's operator, on the node's inputs, and gives its results.
std::vector<Value> add_decomposition(Builder& builder, Node node);

}  // namespace whimbrel
