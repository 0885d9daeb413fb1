#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "whimbrel/graph.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Reads an ONNX model. The graph does not depend on the file afterwards. All the operators that
/// are not supported are named in one error.
Graph read(const std::filesystem::path& path);

/// The same for a file's contents, which the graph does not keep.
Graph read(std::span<const std::byte> contents);

}  // namespace WHIMBREL_PUBLIC whimbrel
