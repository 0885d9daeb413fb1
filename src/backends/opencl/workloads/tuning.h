#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "backends/opencl/workloads/tile.h"

namespace whimbrel::opencl {

/// The tile that was once measured to be the fastest for this signature, or else the first. If the
/// job's target tunes and none is stored, the leading ones are measured now.
Tile tuned_tile(const Job& job, std::span<const Tile> ranked, const std::string& signature,
                const std::function<std::optional<Launch>(const Tile&)>& build);

}  // namespace whimbrel::opencl
