// Operators are pure, so equal ones with equal inputs need to run only once.

#include <string>
#include <unordered_map>

#include "core/text.h"
#include "ops/built_in.h"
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
      std::string key{static_cast<char>(contents.dtype()), static_cast<char>(contents.rank())};
      key.append(reinterpret_cast<const char*>(contents.shape().begin()),
                 contents.rank() * sizeof(int64_t));
      key.append(reinterpret_cast<const char*>(contents.bytes().data()), contents.byte_size());
      const Value first = seen.try_emplace(std::move(key), input).first->second;
      changed = changed || first != input;
      if (first != input) graph.replace(input, first);
    }
  }
  return changed;
}

// Equal for duplicates, and seldom for others.
size_t hash_of(Node node) {
  size_t hash = std::hash<std::string_view>()(node.op().name());
  for (const Value input : node.inputs()) hash = hash * 1'000'003 + (input ? input.id() + 1 : 0);
  return hash;
}

// A caller's own operator may have the name and the fields of another, so it equals only itself.
std::string key_of(Node node) {
  if (!is_built_in(node.op())) return std::to_string(node.id());
  const auto id_of = [](Value input) { return input ? input.id() + 1 : 0; };
  return fmt::format("{} {} {}", node.op(), join(node.inputs(), ",", id_of), node.backend());
}

}  // namespace

bool remove_duplicates(Graph& graph) {
  bool changed = merge_constants(graph);
  // Only nodes that share their hash are worth the text that tells them apart.
  std::unordered_map<size_t, Node> first_with_hash;
  std::unordered_map<std::string, Node> seen;
  for (const Node node : graph.nodes()) {
    const Node earliest = first_with_hash.try_emplace(hash_of(node), node).first->second;
    if (earliest == node || !node.op().subgraphs().empty()) continue;
    seen.try_emplace(key_of(earliest), earliest);
    const Node first = seen.try_emplace(key_of(node), node).first->second;
    if (first == node) continue;
    replace_outputs(graph, node, first.outputs());
    changed = true;
  }
  return changed;
}

}  // namespace whimbrel
