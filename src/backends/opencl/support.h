#pragma once

// Which operations the back end runs, and with which kernel.

#include <optional>
#include <string>
#include <string_view>

#include "backends/opencl/workloads/workloads.h"

namespace whimbrel::opencl {

struct Family {
  std::string_view name;  ///< As placements show it.
  Planner plan;
  Packer pack = nullptr;
};

/// For an operation without its epilogue.
std::optional<Family> family_of(const Operation& operation);

/// Empty unless the operator has a packer, and input 1 is constant.
Tensor packed_weights(const Target& target, const Operation& operation);

std::optional<std::string> refusal(const Target& target, const Operation& operation);

}  // namespace whimbrel::opencl
