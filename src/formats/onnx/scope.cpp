#include "formats/onnx/scope.h"

#include <algorithm>
#include <string>
#include <utility>

#include "core/check.h"
#include "formats/onnx/order.h"
#include "formats/onnx/translation.h"

namespace whimbrel::onnx {
namespace {

struct StandIn {
  DType dtype = DType::f32;
  int64_t rank = 1;
  WHIMBREL_OPERATOR(StandIn, dtype, rank)

  static constexpr Traits traits{.min_inputs = 0};
  Type infer(const Inputs& /*in*/) const { return {dtype, std::vector<Dim>(rank, Dim::unknown())}; }
};

}  // namespace

Scope::Scope(const GraphProto& proto, Graph& graph, TensorReader& tensors, int64_t opset)
    : proto_(proto), graph_(graph), tensors_(tensors), opset_(opset) {
  for (const Initializer& initializer : proto.initializers) {
    require(initializers_.emplace(initializer.name, &initializer).second, "\"{}\" is defined twice",
            initializer.name);
  }
}

void Scope::define(std::string_view name, Value value) {
  require(!is_initializer(name) && values_.emplace(name, value).second, "\"{}\" is defined twice",
          name);
  if (value.name().empty()) graph_.set_name(value, std::string(name));
}

void Scope::define_stand_in(std::string_view name, Value like) {
  const StandIn guess = like ? StandIn{like.dtype(), std::ssize(like.shape().dims())} : StandIn{};
  values_.emplace(name, Builder(graph_).add(guess, {}));
  guesses_.insert(name);
}

Value Scope::lookup(std::string_view name) {
  if (const auto known = values_.find(name); known != values_.end()) return known->second;
  if (const auto entry = unsupported_outputs_.find(name); entry != unsupported_outputs_.end()) {
    fail(ErrorCode::unsupported, "\"{}\" is an optional output of {} that is not supported", name,
         entry->second->op_type);
  }
  return values_.emplace(name, find_outside_nodes(name)).first->second;
}

Value Scope::find_outside_nodes(std::string_view name) {
  if (is_initializer(name)) {
    const Initializer& stored = *initializers_.at(name);
    Tensor contents = within([&] { return fmt::format("initializer \"{}\"", name); },
                             [&] {
                               return stored.is_sparse ? tensors_.read_sparse(stored.tensor)
                                                       : tensors_.read(stored.tensor);
                             });
    return graph_.add_constant(std::move(contents), std::string(name));
  }
  if (parent_ == nullptr) fail("\"{}\" is not an input, an initializer or a node's output", name);
  const Value outer = parent_->lookup(name);
  if (&parent_->graph_ == &graph_) return outer;
  return graph_.add_constant(outer.constant(), std::string(name));
}

void Scope::import_node(const NodeProto& node) {
  const std::vector<Value> results = Translation(node, *this).run();
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i < results.size()) {
      define(node.outputs[i], results[i]);
    } else {
      unsupported_outputs_.emplace(node.outputs[i], &node);
    }
  }
}

// A guess may make a valid node look invalid, but does not make it need what we lack.
bool Scope::try_to_import(const NodeProto& node, bool reads_guesses) {
  try {
    import_node(node);
    return true;
  } catch (const Error& error) {
    if (!reads_guesses || error.code() != ErrorCode::invalid) blockers_.add(error);
    if (error.code() == ErrorCode::limit || error.code() == ErrorCode::io) blockers_.raise();
    return false;
  }
}

std::vector<Value> Scope::import_nodes() {
  const auto is_guess = [&](std::string_view name) { return guesses_.contains(name); };
  for (const NodeProto* node : sorted_nodes(proto_)) {
    const bool reads_guesses =
        !guesses_.empty() && std::ranges::any_of(names_read_by(*node), is_guess);
    if (reads_guesses) guesses_.insert(node->outputs.begin(), node->outputs.end());
    if ((blockers_.empty() || is_supported(*node)) && try_to_import(*node, reads_guesses)) continue;
    const auto first = node->inputs.empty() ? values_.end() : values_.find(node->inputs[0]);
    const Value like = first != values_.end() ? first->second : Value();
    for (const std::string_view name : node->outputs) define_stand_in(name, like);
  }
  blockers_.raise();
  std::vector<Value> results;
  results.reserve(proto_.outputs.size());
  for (const ValueInfoProto& output : proto_.outputs) results.push_back(lookup(output.name));
  return results;
}

void Scope::import_as_whole_graph() {
  const std::vector<Value> results = import_nodes();
  for (size_t i = 0; i < results.size(); ++i) {
    graph_.add_output(std::string(proto_.outputs[i].name), results[i]);
  }
  graph_.remove_unused();
}

Scope Scope::nested(const GraphProto& proto, Graph& graph) {
  Scope scope(proto, graph, tensors_, opset_);
  scope.parent_ = this;
  for (const ValueInfoProto& input : proto.inputs) {
    require(scope.is_initializer(input.name), "a branch cannot have the input \"{}\"", input.name);
  }
  return scope;
}

std::vector<Value> Scope::import_inline(const GraphProto& proto) {
  return nested(proto, graph_).import_nodes();
}

Subgraph Scope::import_subgraph(const GraphProto& proto,
                                std::span<const std::string_view> captures) {
  auto graph = std::make_shared<Graph>();
  // A scope of their own, because one branch may define a name that the other captures.
  const GraphProto no_nodes;
  Scope inputs = nested(no_nodes, *graph);
  for (const std::string_view name : captures) {
    inputs.define(name, graph->add_input(std::string(name), lookup(name).type()));
  }
  inputs.nested(proto, *graph).import_as_whole_graph();
  return graph;
}

}  // namespace whimbrel::onnx
