#pragma once

// More of what workloads.h lists: those that run on `TensorKernels`, and their like.

#include "backends/cpu/workloads/workloads.h"

namespace whimbrel::cpu {

std::unique_ptr<Workload> block_matmul_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> half_matmul_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> matrix_vector_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> sampling_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> scale_sums_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> top_k_workload(Machine& machine, const Operation& operation);

bool has_block_matmul_kernel(const Operation& operation);
bool has_matrix_vector_kernel(const Operation& operation);

}  // namespace whimbrel::cpu
