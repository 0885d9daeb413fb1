// A group is a connected part of an unbroken run of chosen nodes, in the graph's order. No path can
// leave such a part and come back, so it can run as one step.

#include "backends/plugin/group.h"

#include <algorithm>
#include <map>
#include <set>

namespace whimbrel::plugin {
namespace {

using Nodes = std::vector<Node>;

std::vector<Nodes> connected_parts(const Nodes& run) {
  constexpr size_t unseen = SIZE_MAX;
  std::map<size_t, size_t> part_of;  // by the node's id
  for (const Node node : run) part_of[node.id()] = unseen;
  std::vector<Nodes> parts;
  for (const Node first : run) {
    Nodes pending;
    const auto reach = [&](Node node) {
      const auto entry = node ? part_of.find(node.id()) : part_of.end();
      if (entry == part_of.end() || entry->second != unseen) return;
      entry->second = parts.size() - 1;
      pending.push_back(node);
    };
    if (part_of[first.id()] == unseen) parts.emplace_back();
    for (reach(first); !pending.empty();) {
      const Node node = pending.back();
      pending.pop_back();
      for (const Value input : node.inputs()) reach(input ? input.producer() : Node());
      for (const Value output : node.outputs()) {
        for (const Use& use : output.uses()) reach(use.node);
      }
    }
    parts[part_of[first.id()]].push_back(first);
  }
  return parts;
}

void replace_with_group(Graph& graph, const Nodes& nodes) {
  auto inner = std::make_shared<Graph>();
  Group group{.serial = static_cast<int64_t>(nodes.front().id()), .graph = inner};
  std::set<size_t> members;
  for (const Node node : nodes) members.insert(node.id());
  std::map<size_t, Value> copies;  // by the value's id
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  const auto copy_of = [&](Value value) {
    if (!value) return value;
    Value& copy = copies[value.id()];
    if (!copy && value.constant()) copy = inner->add_constant(value.constant());
    if (copy) return copy;
    inputs.push_back(value);
    return copy = inner->add_input(std::to_string(inputs.size()), value.type());
  };
  const auto is_outside = [&](const Use& use) { return !members.contains(use.node.id()); };

  for (const Node node : nodes) {
    std::vector<Value> arguments(node.inputs().size());
    std::ranges::transform(node.inputs(), arguments.begin(), copy_of);
    const Node copy = Builder(*inner, node.name()).add_node(node.op(), arguments);
    group.ops.emplace_back(node.op().name());
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      const Value output = node.output(i);
      copies[output.id()] = copy.output(i);
      if (!output.is_graph_output() && std::ranges::none_of(output.uses(), is_outside)) continue;
      inner->add_output(std::to_string(outputs.size()), copy.output(i));
      outputs.push_back(output);
    }
  }
  const Node whole = Builder(graph, nodes.front()).add_node(std::move(group), inputs);
  for (size_t i = 0; i < outputs.size(); ++i) graph.replace(outputs[i], whole.output(i));
}

}  // namespace

Graph Group::for_inputs(const Inputs& in) const {
  Graph result;
  for (size_t i = 0; i < in.size(); ++i) result.add_input(std::to_string(i), in[i]);
  for (const Value output : result.splice(*graph, result.inputs())) {
    result.add_output(std::to_string(result.outputs().size()), output);
  }
  return result;
}

std::vector<Type> Group::infer(const Inputs& in) const {
  const Graph inferred = for_inputs(in);
  std::vector<Type> types;
  for (const GraphOutput& output : inferred.outputs()) types.push_back(output.value.type());
  return types;
}

void make_groups(Graph& graph, const std::function<bool(Node)>& is_chosen) {
  graph.remove_unused();
  std::vector<Nodes> runs(1);
  for (const Node node : graph.nodes()) {
    if (is_chosen(node)) {
      runs.back().push_back(node);
    } else if (!runs.back().empty()) {
      runs.emplace_back();
    }
  }
  for (const Nodes& run : runs) {
    for (const Nodes& part : connected_parts(run)) replace_with_group(graph, part);
  }
}

}  // namespace whimbrel::plugin
