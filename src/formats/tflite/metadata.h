#pragma once

#include "formats/tflite/file.h"
#include "whimbrel/graph.h"

namespace whimbrel::tflite {

/// Puts in the graph's metadata what the file's own says of a subgraph, whose ports the graph has.
void read_metadata(const File& file, int64_t subgraph, Graph& graph);

}  // namespace whimbrel::tflite
