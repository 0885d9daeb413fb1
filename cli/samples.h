#pragma once

// What `quantize`, and `compare` on a folder, share.

#include <optional>
#include <string>

#include "commands.h"
#include "progress.h"
#include "whimbrel/samples.h"

namespace whimbrel::cli {

/// The samples at this path, each with the inputs of -i. A folder there gives each its own file.
Samples samples_for(const Arguments& arguments, const std::string& path);

Preparation preparation_for(const Arguments& arguments);

/// The model with the flags and the transforms, unless it was saved with them.
Graph prepared(Graph graph, const Arguments& arguments, const Samples& samples,
               const Preparation& preparation);

/// Shows each stage in `bar`.
ProgressCallback show_in(std::optional<Progress>& bar);

}  // namespace whimbrel::cli
