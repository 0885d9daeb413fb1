#pragma once

#include <memory>
#include <string>

#include "backends/backend.h"

namespace whimbrel::opencl {

/// For "opencl", "opencl:N" or the name of a SharedContext.
std::shared_ptr<Backend> make_backend(const std::string& name, const BackendOptions& options);

}  // namespace whimbrel::opencl
