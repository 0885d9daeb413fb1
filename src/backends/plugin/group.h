#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "whimbrel/graph.h"

namespace whimbrel::plugin {

/// Connected nodes that a plug-in runs as one workload.
struct Group {
  std::vector<std::string> ops{};  // as placements show them
  int64_t serial = 0;  // keeps groups that differ only in their weights from being merged
  WHIMBREL_OPERATOR(Group, ops, serial)
  /// Not an attribute, since the runtime would take it for control flow.
  std::shared_ptr<const Graph> graph{};

  static constexpr Traits traits{.max_inputs = any_number};
  size_t output_count() const { return graph->outputs().size(); }
  std::vector<Type> infer(const Inputs& in) const;

  /// The graph, with all that follows from these inputs.
  Graph for_inputs(const Inputs& in) const;
};

/// Replaces the chosen nodes with Groups.
void make_groups(Graph& graph, const std::function<bool(Node)>& is_chosen);

}  // namespace whimbrel::plugin
