#pragma once

// What an operator has to do by its definition, whatever the algorithm. A kernel that saves work,
// as Winograd's does, therefore shows a rate above the processor's own.

#include <span>

#include "runtime/plan.h"

namespace whimbrel {

/// A multiply-add counts as two, and any other primitive of a formula as one. Operators that are
/// not known to compute count nothing.
double count_flops(const Op& op, std::span<const Operand> in, std::span<const Operand> out);

double count_bytes(const Op& op, std::span<const Operand> in, std::span<const Operand> out);

}  // namespace whimbrel
