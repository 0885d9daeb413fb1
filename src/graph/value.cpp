#include "whimbrel/value.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "core/check.h"
#include "graph/storage.h"

namespace whimbrel {

size_t Value::id() const { return data_->id; }
const std::string& Value::name() const { return data_->name; }
const Descriptor& Value::descriptor() const {
  if (data_ == nullptr) fail("an input that it needs is missing");
  return data_->descriptor;
}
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

// In steps, since each tells where the next lies.
void prefetch_ahead(std::span<const Node> nodes, size_t position) {
  constexpr size_t step = 6;
  if (position + 3 * step >= nodes.size()) return;
  const auto at = [&](size_t steps) {
    return std::bit_cast<NodeData*>(nodes[position + steps * step]);
  };
  __builtin_prefetch(&at(3)->removed);
  __builtin_prefetch(&at(3)->outputs);
  __builtin_prefetch(&at(3)->backend);
  __builtin_prefetch(&at(3)->name);
  __builtin_prefetch(at(2)->inputs.data());
  __builtin_prefetch(at(2)->outputs.data());
  __builtin_prefetch(&at(2)->op.traits());
  for (const Value output : at(1)->outputs) __builtin_prefetch(&output.descriptor());
}

size_t Use::id() const { return node.data_->first_edge + input; }

std::string to_string(Node node) {
  return fmt::format("node \"{}\" ({})", node.name(), node.op().name());
}

}  // namespace whimbrel
