#pragma once

#include "commands.h"

namespace whimbrel::cli {

/// The graph as --shape, --constant and --state make it.
Graph specialized(Graph graph, const Arguments& arguments);

}  // namespace whimbrel::cli
