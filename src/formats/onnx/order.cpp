#include "formats/onnx/order.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "core/check.h"

namespace whimbrel::onnx {
namespace {

void append_free_names(const GraphProto& graph, std::vector<std::string_view>& names) {
  std::unordered_set<std::string_view> defined;
  for (const ValueInfoProto& input : graph.inputs) defined.insert(input.name);
  for (const Initializer& initializer : graph.initializers) defined.insert(initializer.name);
  for (const NodeProto& node : graph.nodes)
    defined.insert(node.outputs.begin(), node.outputs.end());

  const auto note = [&](std::string_view name) {
    if (!defined.contains(name)) names.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) std::ranges::for_each(names_read_by(node), note);
  for (const ValueInfoProto& output : graph.outputs) note(output.name);
}

}  // namespace

std::vector<std::string_view> captured_names(const NodeProto& node) {
  std::vector<std::string_view> names;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph) append_free_names(*attribute.graph, names);
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::vector<std::string_view> names_read_by(const NodeProto& node) {
  std::vector<std::string_view> names = captured_names(node);
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  std::erase(names, "");
  return names;
}

std::vector<const NodeProto*> sorted_nodes(const GraphProto& graph) {
  const std::vector<NodeProto>& nodes = graph.nodes;
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view name : nodes[i].outputs) producers.emplace(name, i);
  }

  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<size_t> awaited(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view name : names_read_by(nodes[i])) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) continue;
      readers[producer->second].push_back(i);
      ++awaited[i];
    }
    if (awaited[i] == 0) ready.push(i);
  }

  std::vector<const NodeProto*> order;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    order.push_back(&nodes[next]);
    for (const size_t reader : readers[next]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    require(awaited[i] == 0, "node \"{}\" ({}) depends on a cycle", nodes[i].name,
            nodes[i].op_type);
  }
  return order;
}

}  // namespace whimbrel::onnx
