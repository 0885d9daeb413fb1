#pragma once

// Rewrites that hold on any device. Each fires only on what it can prove.

#include <span>
#include <string>
#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel {

/// Runs all but the disabled ones, inside subgraphs too.
void simplify(Graph& graph, std::span<const std::string> disabled = {});

std::vector<std::string> rewrite_names();

}  // namespace whimbrel
