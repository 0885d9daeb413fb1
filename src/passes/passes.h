#pragma once

// Rewrites that hold on any device. Each fires only on what it can prove.

#include "whimbrel/graph.h"

namespace whimbrel {

/// Runs them all, inside subgraphs too.
void simplify(Graph& graph);

}  // namespace whimbrel
