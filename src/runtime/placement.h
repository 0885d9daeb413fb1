#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "backends/backend.h"

namespace whimbrel {

using Backends = std::span<const std::shared_ptr<Backend>>;

/// Where the runtime's own work is placed: decoding, control flow and shape arithmetic.
inline constexpr std::string_view host_name = "host";

/// Gives each node to the first back end that takes it, decomposing those that none takes. Then
/// lets each back end rewrite its nodes.
void place(Graph& graph, Backends backends);

}  // namespace whimbrel
