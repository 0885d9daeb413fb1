#pragma once

// What the cpu back end has for transforms of pictures. Without WHIMBREL_VISION, it has nothing.

#include <memory>
#include <string>

#include "backends/cpu/workloads/workloads.h"

namespace whimbrel::cpu {

std::unique_ptr<Workload> picture_workload(Machine& machine, const Operation& operation);

/// Whether an operator has a kernel here, although the reference decomposes it.
bool is_tuned_picture_transform(const Op& op);

/// These run before the layout is chosen, and after.
void tabulate_picture_levels(Graph& graph, const std::string& backend);
void fuse_picture_kernels(Graph& graph, const std::string& backend);

}  // namespace whimbrel::cpu
