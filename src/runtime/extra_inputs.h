#pragma once

#include <string>

#include "whimbrel/graph.h"

namespace whimbrel {

/// Makes the weights of this name an input, after the graph's others.
void add_extra_input(Graph& graph, const std::string& name);

}  // namespace whimbrel
