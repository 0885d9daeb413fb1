#include "whimbrel/value.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/check.h"
#include "graph/storage.h"

namespace whimbrel {

size_t Value::id() const { return data_->id; }
const std::string& Value::name() const { return data_->name; }
const Descriptor& Value::descriptor() const { return data_->descriptor; }
Node Value::producer() const { return data_->producer; }
std::span<const Use> Value::uses() const { return data_->uses; }
bool Value::is_graph_output() const { return !data_->graph_outputs.empty(); }

Node Value::sole_consumer() const {
  return data_->uses.size() == 1 && !is_graph_output() ? data_->uses[0].node : Node();
}

size_t Node::id() const { return data_->id; }
const std::string& Node::name() const { return data_->name; }
const Op& Node::op() const { return data_->op; }
std::span<const Value> Node::inputs() const { return data_->inputs; }
std::span<const Value> Node::outputs() const { return data_->outputs; }
const std::string& Node::backend() const { return data_->backend; }
bool Node::is_removed() const { return data_->removed; }

std::vector<std::string> Node::sources() const {
  if (data_->origins.empty()) return data_->sources;
  std::map<size_t, Node> ancestry;  // by id, which is the order of the original nodes
  for (std::vector<Node> pending{*this}; !pending.empty();) {
    const Node next = pending.back();
    pending.pop_back();
    if (!ancestry.emplace(next.id(), next).second) continue;
    pending.insert(pending.end(), next.data_->origins.begin(), next.data_->origins.end());
  }
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const auto& [id, node] : ancestry) {
    std::ranges::copy_if(node.data_->sources, std::back_inserter(names),
                         [&](const std::string& name) { return seen.insert(name).second; });
  }
  return names;
}

size_t Use::id() const { return node.data_->first_edge + input; }

std::string to_string(Node node) {
  return fmt::format("node \"{}\" ({})", node.name(), node.op().name());
}

}  // namespace whimbrel
