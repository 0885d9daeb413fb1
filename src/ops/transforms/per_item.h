#pragma once

#include <span>

#include "whimbrel/graph.h"

namespace whimbrel {

/// Whether the network must get the items of `given`, which lie along its first axis, one by one.
bool takes_one_at_a_time(const Graph& network, Value input, const Type& given);

/// Makes the network run once for each item along the first axis of the inputs `batched`, which may
/// then have any number. State passes from item to item, and the other outputs are joined.
void run_per_item(Graph& network, std::span<const Value> batched);

}  // namespace whimbrel
