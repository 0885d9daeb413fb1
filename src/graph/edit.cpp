// Edits of a graph that stands. One that a node refuses is undone.

#include <algorithm>
#include <set>
#include <utility>

#include "core/check.h"
#include "core/file.h"
#include "graph/elements.h"
#include "graph/storage.h"

namespace whimbrel {
namespace {

// The nodes and all that read from them, each after those that it reads from.
std::vector<Node> downstream(std::span<const Use> readers) {
  std::vector<Node> order;
  std::set<size_t> seen;
  std::vector<std::pair<Node, bool>> stack;  // true once the node's own readers are listed
  for (const Use& use : readers) stack.emplace_back(use.node, false);
  while (!stack.empty()) {
    const auto [node, is_done] = stack.back();
    stack.pop_back();
    if (is_done) order.push_back(node);
    if (is_done || !seen.insert(node.id()).second) continue;
    stack.emplace_back(node, true);
    for (const Value output : node.outputs()) {
      for (const Use& use : output.uses()) stack.emplace_back(use.node, false);
    }
  }
  std::ranges::reverse(order);
  return order;
}

bool are_alike(const Dim& a, const Dim& b) { return a == b || (a.is_unknown() && b.is_unknown()); }

bool are_alike(const Tensor& a, const Tensor& b) {
  if (a.buffer() == b.buffer() && a.offset() == b.offset()) return true;
  return a && b && is_followed(Type::of(a)) && std::ranges::equal(a.bytes(), b.bytes());
}

// Whether the buffer stands for the bytes of a file that the tensor is a copy of.
bool refers_to(const Buffer& buffer, const Tensor& tensor) {
  const std::optional<FilePlace> place = origin_of(buffer);
  const std::optional<FilePlace> origin = origin_of(*tensor.buffer());
  return place && origin && place->file == origin->file &&
         place->offset == origin->offset + tensor.offset();
}

}  // namespace

bool tell_the_same(const Descriptor& a, const Descriptor& b) {
  const auto have_alike = [](const auto& first, const auto& second) {
    return std::ranges::equal(first, second,
                              [](const Dim& x, const Dim& y) { return are_alike(x, y); });
  };
  return a.type.dtype == b.type.dtype && a.type.kind == b.type.kind &&
         a.type.optional == b.type.optional &&
         a.type.shape.is_ranked() == b.type.shape.is_ranked() &&
         have_alike(a.type.shape, b.type.shape) && are_alike(a.constant, b.constant) &&
         (a.elements && b.elements ? have_alike(*a.elements, *b.elements)
                                   : !a.elements && !b.elements);
}

void Graph::Storage::describe(Value value, Descriptor descriptor) {
  if (!tell_the_same(value.descriptor(), descriptor)) {
    for (const Use& use : value.uses()) use.node.data_->is_stale = true;
  }
  value.data_->descriptor = std::move(descriptor);
}

ValueData& Graph::Storage::of(Value value) {
  require(value && value.id() < values.size() && &values[value.id()] == value.data_,
          "the value does not belong to this graph");
  return *value.data_;
}

NodeData& Graph::Storage::of(Use edge) {
  const Node node = edge.node;
  require(node && node.id() < nodes.size() && &nodes[node.id()] == node.data_ && !node.is_removed(),
          "the edge does not belong to this graph");
  require(edge.input < node.inputs().size(), "{} has no input {}", node, edge.input);
  return *node.data_;
}

void Graph::Storage::require_live(Value value) {
  const ValueData& data = of(value);
  require(data.role == Role::constant ? static_cast<bool>(data.descriptor.constant)
                                      : !data.producer || !data.producer.is_removed(),
          "\"{}\" {} was removed from the graph when nothing read it", data.name, value.type());
}

void Graph::Storage::link(Use edge, Value value) {
  NodeData& node = *edge.node.data_;
  order.reset();
  node.is_stale = true;
  node.inputs[edge.input] = value;
  if (!value) return;
  node.use_positions[edge.input] = value.uses().size();
  value.data_->uses.push_back(edge);

  const size_t level = level_of(value);
  if (node.level >= level) return;
  for (std::vector<Node> pending{edge.node}; !pending.empty();) {
    NodeData& next = *pending.back().data_;
    pending.pop_back();
    if (next.level >= level) continue;
    next.level = level;
    for (const Value output : next.outputs) {
      for (const Use& use : output.uses()) pending.push_back(use.node);
    }
  }
}

void Graph::Storage::unlink(Use edge) {
  const NodeData& node = *edge.node.data_;
  if (!node.inputs[edge.input]) return;
  auto& uses = node.inputs[edge.input].data_->uses;
  const size_t position = node.use_positions[edge.input];
  const Use moved = uses[position] = uses.back();
  moved.node.data_->use_positions[moved.input] = position;
  uses.pop_back();
}

void Graph::Storage::relink(Use edge, Value value) {
  unlink(edge);
  link(edge, value);
}

size_t Graph::Storage::level_of(Value value) {
  return value && value.producer() ? value.producer().data_->level : 0;
}

bool Graph::Storage::depends_on(Value value, Value ancestor) {
  const size_t search = ++searches;
  for (std::vector<Value> pending{value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (next == ancestor) return true;
    if (!next || !next.producer() || level_of(next) < level_of(ancestor)) continue;
    NodeData& node = *next.producer().data_;
    if (std::exchange(node.last_search, search) == search) continue;
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
  }
  return false;
}

void Graph::infer_from(std::span<const Use> readers, const std::function<void()>& undo) {
  for (const Use& use : readers) use.node.data_->is_stale = true;
  std::vector<std::pair<Value, Descriptor>> before;
  try {
    for (const Node node : downstream(readers)) {
      if (!node.data_->dangling.empty()) continue;
      for (const Value output : node.outputs()) before.emplace_back(output, output.descriptor());
      infer(node);
    }
  } catch (...) {
    for (auto& [value, descriptor] : before) {
      value.producer().data_->is_stale = true;
      Storage::describe(value, std::move(descriptor));
    }
    undo();
    throw;
  }
}

void Graph::describe(Value value, Descriptor descriptor) {
  const Descriptor old = value.descriptor();
  Storage::describe(value, std::move(descriptor));
  infer_from(value.uses(), [&] { Storage::describe(value, old); });
}

void Graph::set_constant(Value constant, const Tensor& contents) {
  require(storage_->of(constant).role == Role::constant, "\"{}\" is not a constant",
          constant.name());
  require(static_cast<bool>(contents), "a constant needs a tensor");
  describe(constant, Descriptor::of(contents.buffer()->host() ? contents : contents.clone()));
}

void Graph::set_buffer(Value constant, std::shared_ptr<Buffer> buffer) {
  const Tensor& old = storage_->of(constant).descriptor.constant;
  require(old && old.dtype() != DType::string, "\"{}\" is not a constant of numbers",
          constant.name());
  require(buffer && buffer->size() == old.byte_size(),
          "\"{}\" {} needs a buffer of {} bytes, but this has {}", constant.name(), constant.type(),
          old.byte_size(), buffer ? buffer->size() : 0);
  const Tensor contents(old.dtype(), old.shape(), std::move(buffer));
  if (!refers_to(*contents.buffer(), old)) return set_constant(constant, contents);
  constant.data_->descriptor.constant = contents;  // its readers have nothing to learn
}

Tensor Graph::map(Value constant) {
  require(storage_->of(constant).role == Role::constant && constant.constant(),
          "\"{}\" is not a constant", constant.name());
  require(!storage_->mapped.contains(constant.id()), "\"{}\" is already mapped", constant.name());
  return storage_->mapped[constant.id()] = constant.constant().clone();
}

void Graph::unmap(Value constant) {
  const auto entry = storage_->mapped.extract(storage_->of(constant).id);
  require(!entry.empty(), "\"{}\" is not mapped", constant.name());
  set_constant(constant, entry.mapped().clone());  // the caller still holds the mapped one
}

std::vector<Use> Graph::edges() const {
  std::vector<Use> all;
  for (const Node node : nodes()) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.input(i)) all.push_back({node, i});
    }
  }
  return all;
}

void Graph::connect(Use edge, Value value) {
  NodeData& node = storage_->of(edge);
  storage_->require_live(value);
  for (const Value output : node.outputs) {
    require(!storage_->depends_on(value, output), "{} would depend on itself", edge.node);
  }
  const Value old = edge.value();
  const std::vector<size_t> dangling = node.dangling;
  storage_->relink(edge, value);
  std::erase(node.dangling, edge.input);
  infer_from({&edge, 1}, [&] {
    storage_->relink(edge, old);
    node.dangling = dangling;
  });
}

void Graph::disconnect(Use edge) {
  NodeData& node = storage_->of(edge);
  require(static_cast<bool>(edge.value()), "input {} of {} is not connected", edge.input,
          edge.node);
  storage_->relink(edge, {});
  node.dangling.push_back(edge.input);
}

void Graph::validate() const {
  for (NodeData& node : storage_->nodes) {
    if (node.removed || node.dangling.empty()) continue;
    fail("input {} of {} is disconnected", node.dangling.front(), Node(&node));
  }
  if (storage_->mapped.empty()) return;
  fail("\"{}\" is still mapped", storage_->values[storage_->mapped.begin()->first].name);
}

}  // namespace whimbrel
