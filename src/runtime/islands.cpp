#include <algorithm>
#include <set>

#include "core/check.h"
#include "runtime/placement.h"

namespace whimbrel {
namespace {

constexpr int max_island_nodes = 4;

// It reads its data about once, which costs no more than the copies would.
bool is_cheap(Node node) {
  return node.op().is_elementwise() || node.op().traits().moved_inputs.bits != 0;
}

// Connected nodes of one back end, and the back ends of the nodes around them. The empty name
// stands for the graph's inputs and outputs.
struct Island {
  std::vector<Node> nodes;
  std::set<std::string> before{};
  std::set<std::string> after{};
};

Island island_of(Node first, std::vector<bool>& seen) {
  Island island{{first}};
  seen[first.id()] = true;
  const auto reach = [&](Node other, std::set<std::string>& border) {
    if (!other || other.backend() != first.backend()) {
      border.insert(other ? other.backend() : "");
    } else if (!seen[other.id()]) {
      seen[other.id()] = true;
      island.nodes.push_back(other);
    }
  };
  for (size_t next = 0; next < island.nodes.size(); ++next) {
    const Node node = island.nodes[next];
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Value input = node.input(i);
      if (!input || input.constant() || node.op().traits().shape_inputs.contains(i)) continue;
      reach(input.producer(), island.before);
    }
    for (const Value output : node.outputs()) {
      if (output.is_graph_output()) reach({}, island.after);
      for (const Use& use : output.uses()) reach(use.node, island.after);
    }
  }
  return island;
}

}  // namespace

void join_islands(Graph& graph, Backends backends, const std::vector<bool>& is_hinted,
                  Reasons& reasons) {
  if (backends.size() < 2) return;
  std::vector<bool> seen(graph.node_id_limit());
  for (const Node first : graph.nodes()) {
    const Backend* own = find_backend(backends, first.backend());
    if (own == nullptr || seen[first.id()]) continue;
    const Island island = island_of(first, seen);
    if (island.before.size() != 1 || island.before != island.after) continue;
    const Backend* around = find_backend(backends, *island.before.begin());
    if (around == nullptr || !(own->has_device() || around->has_device())) continue;

    const auto computes = [](Node node) { return !node.op().traits().view; };
    const auto may_move = [&](Node node) {
      return !is_hinted[node.id()] && is_cheap(node) && !refusal(*around, node);
    };
    if (std::ranges::count_if(island.nodes, computes) > max_island_nodes ||
        !std::ranges::all_of(island.nodes, may_move)) {
      continue;
    }
    for (const Node node : island.nodes) {
      graph.set_backend(node, around->name());
      reasons.add(node,
                  fmt::format("it joins the nodes around it, to save the copies to and from {}",
                              own->name()));
    }
  }
}

}  // namespace whimbrel
