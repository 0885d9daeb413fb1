#pragma once

#include <memory>
#include <string>

#include "backends/backend.h"

namespace whimbrel::cpu {

/// The SIMD back end. `isa` names an instruction set, or is empty for the best.
std::shared_ptr<Backend> make_backend(const std::string& isa, const BackendOptions& options);

}  // namespace whimbrel::cpu
