#pragma once

#include <string_view>

#include "formats/stored.h"
#include "whimbrel/graph.h"

namespace whimbrel::tflite {

bool is_model(Bytes contents);

/// `mapping` is the file that holds the contents, if any does. An empty `signature` gives the first
/// subgraph, under the names of its tensors.
Graph import_model(Bytes contents, const MappedFile* mapping, std::string_view signature);

}  // namespace whimbrel::tflite
