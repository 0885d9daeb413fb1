#pragma once

#include <span>
#include <vector>

#include "tools/calibration.h"
#include "whimbrel/quantizer.h"

namespace whimbrel::tools {

/// A precision for each layer.
using Mix = std::vector<Precision>;

/// The model with its layers in these precisions. All the nodes that do a layer's work, and that
/// convert its data, have the layer's name.
Graph with_mix(const Graph& graph, std::span<const CalibratedLayer> layers, const Mix& mix);

}  // namespace whimbrel::tools
