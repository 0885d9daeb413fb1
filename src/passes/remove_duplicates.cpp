// Operators are pure, so equal ones with equal inputs need to run only once.

#include <string>
#include <unordered_map>

#include "core/text.h"
#include "passes/rewrites.h"

namespace whimbrel {
namespace {

// Enough for shapes, axes and scalars. Weights are seldom equal, and would be slow to compare.
constexpr size_t max_compared_bytes = 512;

bool merge_constants(Graph& graph) {
  bool changed = false;
  std::unordered_map<std::string, Value> seen;
  for (const Node node : graph.nodes()) {
    for (const Value input : node.inputs()) {
      if (!input || input.producer() || !input.constant()) continue;
      const Tensor& contents = input.constant();
      if (contents.dtype() == DType::string || contents.byte_size() > max_compared_bytes) continue;
      std::string key = to_string(input.type());
      key.append(reinterpret_cast<const char*>(contents.bytes().data()), contents.byte_size());
      const Value first = seen.try_emplace(std::move(key), input).first->second;
      changed = changed || first != input;
      graph.replace(input, first);
    }
  }
  return changed;
}

std::string key_of(Node node) {
  const auto id_of = [](Value input) { return input ? input.id() + 1 : 0; };
  return fmt::format("{} {} {}", node.op(), join(node.inputs(), ",", id_of), node.backend());
}

}  // namespace

bool remove_duplicates(Graph& graph) {
  bool changed = merge_constants(graph);
  // Only nodes that share their first input are worth the text that tells them apart.
  std::vector<Node> first_reader(graph.value_id_limit() + 1);
  std::unordered_map<std::string, Node> seen;
  for (const Node node : graph.nodes()) {
    Node& earliest = first_reader[node.input(0) ? node.input(0).id() + 1 : 0];
    if (!earliest) earliest = node;
    if (earliest == node || !node.op().subgraphs().empty()) continue;
    if (earliest.op().name() == node.op().name()) seen.try_emplace(key_of(earliest), earliest);
    const Node first = seen.try_emplace(key_of(node), node).first->second;
    if (first == node) continue;
    replace_outputs(graph, node, first.outputs());
    changed = true;
  }
  return changed;
}

}  // namespace whimbrel
