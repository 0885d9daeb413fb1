#pragma once

#include <filesystem>

#include "whimbrel/graph.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Writes a .whim file, whole or not at all, which `read` turns into the same graph. A custom
/// operator is saved by its name and attributes. An accessor or other callback is an error.
void save(const Graph& graph, const std::filesystem::path& path);

}  // namespace WHIMBREL_PUBLIC whimbrel
