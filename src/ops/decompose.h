#pragma once

#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel {

/// `infer` is skipped while a rank is unknown. Whoever relies on what it validates calls this.
/// It may refuse a valid node that has more than three inputs of unknown rank.
void require_valid_for_some_ranks(Node node);

/// Adds the decomposition of a node's operator, on the node's inputs, and gives its results.
std::vector<Value> add_decomposition(Builder& builder, Node node);

}  // namespace whimbrel
