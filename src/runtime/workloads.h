#pragma once

#include <vector>

#include "runtime/program.h"

namespace whimbrel {

/// An id follows from the workload's name and operator, so other parts of a model may change.
Program with_workload_ids(Program program);

/// An error unless a workload has this id.
void require_workload(const Program& program, uint64_t id);

/// In the order of execution, those of subgraphs included.
std::vector<WorkloadInfo> describe_workloads(const Program& program);

}  // namespace whimbrel
