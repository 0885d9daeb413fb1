#pragma once

#include <string>

#include "backends/cpu/machine.h"
#include "whimbrel/graph.h"

namespace whimbrel::cpu {

/// A CPU's dot product takes either signed or unsigned data. This gives that type to the bytes that
/// pass between integer workloads, so that products read them without a copy.
void use_native_bytes(Graph& graph, const std::string& backend, const Machine& machine);

}  // namespace whimbrel::cpu
