#pragma once

// What the nodes of an ONNX graph depend on. They refer to values by name, and a subgraph may read
// any name of the graphs around it.

#include <string_view>
#include <vector>

#include "formats/onnx/proto.h"

namespace whimbrel::onnx {

/// The names that a node's subgraphs read from outside, each once.
std::vector<std::string_view> captured_names(const NodeProto& node);
/// Those, and its inputs.
std::vector<std::string_view> names_read_by(const NodeProto& node);

/// The nodes, each after those that it reads from, and otherwise in the file's order.
std::vector<const NodeProto*> sorted_nodes(const GraphProto& graph);

}  // namespace whimbrel::onnx
