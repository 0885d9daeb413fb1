#pragma once

#include <string>

#include "whimbrel/graph.h"

namespace whimbrel {

/// Turns each ConvTranspose of this back end that has constant weights into a channels-last Conv.
void lower_conv_transpose(Graph& graph, const std::string& backend);

}  // namespace whimbrel
