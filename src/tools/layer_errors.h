#pragma once

#include <vector>

#include "whimbrel/compare.h"

namespace whimbrel::tools {

/// For the layers that have the same name and size in both models, how far their results are apart
/// on these samples: those that add the most first.
std::vector<LayerDifference> layer_errors(const Graph& first, const Graph& second,
                                          const std::vector<Feed>& samples,
                                          const CompareOptions& options);

}  // namespace whimbrel::tools
