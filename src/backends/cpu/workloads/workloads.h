#pragma once

// The operators that have tuned kernels. Each function gives null for an operation that is not its.

#include <memory>
#include <string>
#include <utility>

#include "backends/backend.h"
#include "backends/cpu/machine.h"

namespace whimbrel::cpu {

std::unique_ptr<Workload> arg_extreme_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> attention_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> byte_map_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> concat_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> conv_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> elementwise_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> fourier_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> gather_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> integer_conv_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> integer_interpolate_workload(Machine& machine,
                                                       const Operation& operation);
std::unique_ptr<Workload> integer_matmul_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> integer_recurrence_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> interpolate_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> layer_norm_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> matmul_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> pad_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> pool_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> recurrence_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> reduce_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> softmax_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> strided_workload(Machine& machine, const Operation& operation);

/// For an operation that `has_integer_conv_kernel`.
std::unique_ptr<Workload> integer_winograd_workload(Machine& machine, const Operation& operation);
std::unique_ptr<Workload> integer_depthwise_workload(Machine& machine, const Operation& operation);

bool is_integer_depthwise(const Operation& operation);
bool has_byte_map_kernel(const Operation& operation);
bool has_integer_conv_kernel(const Machine& machine, const Operation& operation);
bool has_integer_matmul_kernel(const Machine& machine, const Operation& operation);
bool has_conv_kernel(const Operation& operation);
bool has_elementwise_kernel(const Operation& operation);
bool has_interpolate_kernel(const Operation& operation);
bool has_log_softmax_kernel(const Operation& operation);
bool has_matmul_kernel(const Operation& operation);

/// Whether every input is f32, and of known rank.
bool is_ranked_f32(const Operation& operation);

inline size_t float_bytes(int64_t count) { return byte_size(DType::f32, {count}); }

inline float* scratch_floats(const Call& call) {
  return reinterpret_cast<float*>(call.scratch.bytes().data());
}

/// A workload that prepares nothing before it knows the shapes.
template <class PlannedTask>
std::unique_ptr<Workload> plain_workload(const Machine& machine, std::string kernel) {
  struct Plain final : Workload {
    Plain(const Machine& machine, std::string name) : machine(machine), name(std::move(name)) {}
    std::string kernel() const override { return name; }
    std::unique_ptr<Task> plan(const Operation& operation) const override {
      return std::make_unique<PlannedTask>(machine, operation);
    }
    const Machine& machine;
    std::string name;
  };
  return std::make_unique<Plain>(machine, std::move(kernel));
}

}  // namespace whimbrel::cpu
