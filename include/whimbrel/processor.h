#pragma once

#include <string>
#include <vector>

#include "whimbrel/export.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// What the back end "cpu" finds on this machine.
struct Processor {
  /// Those that it has kernels for, the narrowest first. "cpu:NAME" picks one.
  std::vector<std::string> instruction_sets;
  /// The widest of them that WHIMBREL_ISA allows.
  std::string chosen;
  /// As many as the affinity mask and the cgroup quota allow.
  int threads = 1;
};

Processor processor();

}  // namespace WHIMBREL_PUBLIC whimbrel
