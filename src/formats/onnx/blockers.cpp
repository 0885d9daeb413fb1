#include "formats/onnx/blockers.h"

#include <algorithm>
#include <map>
#include <vector>

#include "formats/onnx/translation.h"

namespace whimbrel::onnx {
namespace {

void find_unsupported(const NodeProto& node, NodesByOperator& found) {
  if (find_translator(node) == nullptr) {
    found[fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type)]
        .emplace_back(node.label());
  }
  for (const AttributeProto& attribute : node.attributes) {
    if (!attribute.graph) continue;
    for (const NodeProto& inner : attribute.graph->nodes) find_unsupported(inner, found);
  }
}

}  // namespace

void Blockers::add(const Error& error) {
  if (empty()) code_ = error.code();
  message_.append(empty() ? "" : "; ").append(error.what());
}

void Blockers::add_unsupported_operators(const GraphProto& graph) {
  NodesByOperator found;
  for (const NodeProto& node : graph.nodes) find_unsupported(node, found);
  if (found.empty()) return;
  add(unsupported_operators(found));
}

void Blockers::raise() const {
  if (!empty()) throw Error(code_, message_);
}

bool is_supported(const NodeProto& node) {
  NodesByOperator found;
  find_unsupported(node, found);
  return found.empty();
}

}  // namespace whimbrel::onnx
