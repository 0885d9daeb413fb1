#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "whimbrel/graph.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Reads an ONNX, TFLite or .whim model, whatever the file's name. The graph does not depend on the
/// file afterwards, except that a .whim file stays mapped: replace it by renaming, as saving does.
/// All the operators that are not supported are named in one error.
///
/// `signature` chooses one of a TFLite model's entry points, with its names for inputs and outputs.
/// `operators` are the caller's own, which a .whim file names.
Graph read(const std::filesystem::path& path, std::string_view signature = {},
           std::span<const Op> operators = {});

/// The same for a file's contents, which the graph does not keep.
Graph read(std::span<const std::byte> contents, std::string_view signature = {},
           std::span<const Op> operators = {});

}  // namespace WHIMBREL_PUBLIC whimbrel
