#pragma once

#include <span>
#include <vector>

#include "tools/calibration.h"

namespace whimbrel::tools {

/// A form for each layer.
using Mix = std::vector<Form>;

/// The model with its layers in these forms. All the nodes that do a layer's work, and that
/// convert its data, have the layer's name.
Graph with_mix(const Graph& graph, std::span<const CalibratedLayer> layers, const Mix& mix);

}  // namespace whimbrel::tools
