#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel {

/// For each output, the axis along which it follows the first axis of the inputs.
using BatchAxes = std::vector<size_t>;

/// Nothing unless it can be proved that each position on the inputs' first axis gives its own part
/// of every output, whatever lies at the other positions and however many there are.
std::optional<BatchAxes> find_batch_axes(const Graph& graph);

}  // namespace whimbrel
