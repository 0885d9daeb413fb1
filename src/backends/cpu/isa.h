#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/cpu/kernels/integer/integer_kernels.h"

namespace whimbrel::cpu {

struct Isa {
  std::string_view name;
  const Kernels* kernels = nullptr;
  const IntegerKernels* integers = nullptr;
  bool is_available = false;
  /// The same kernels with products on bf16, if the CPU has instructions for that.
  const Kernels* bf16_kernels = nullptr;
};

/// The instruction sets that this build has kernels for, the narrowest first.
std::vector<Isa> instruction_sets();

/// The set of this name. For no name, the widest that the CPU runs and WHIMBREL_ISA allows.
Isa choose_isa(const std::string& name);

}  // namespace whimbrel::cpu
