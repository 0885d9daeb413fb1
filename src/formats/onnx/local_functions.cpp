#include "formats/onnx/local_functions.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "core/check.h"
#include "core/limit_checks.h"

namespace whimbrel::onnx {
namespace {

// They are found by comparing their names.
constexpr size_t max_attributes = 256;

const AttributeProto* find_attribute(const std::vector<AttributeProto>& list,
                                     std::string_view name) {
  const auto found = std::ranges::find(list, name, &AttributeProto::name);
  return found != list.end() ? &*found : nullptr;
}

// The nodes of a function, with the names and attributes of one call.
class Call {
 public:
  Call(const FunctionProto& function, const NodeProto& caller, ModelProto& model, size_t& copied)
      : function_(function), caller_(caller), model_(model), copied_(copied), number_(copied) {
    require(caller.inputs.size() <= function.inputs.size() &&
                caller.outputs.size() <= function.outputs.size(),
            "the function {} has {} inputs and {} outputs, but is called with {} and {}",
            function.name, function.inputs.size(), function.outputs.size(), caller.inputs.size(),
            caller.outputs.size());
    if (function.attribute_names.size() + function.defaults.size() > max_attributes ||
        caller.attributes.size() > max_attributes) {
      fail(ErrorCode::limit, "the function {} may have at most {} attributes", function.name,
           max_attributes);
    }
    for (const AttributeProto& given : caller.attributes) {
      require(std::ranges::count(function.attribute_names, given.name) > 0 ||
                  find_attribute(function.defaults, given.name) != nullptr,
              "the function {} has no attribute \"{}\"", function.name, given.name);
    }
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      names_[function.inputs[i]] = i < caller.inputs.size() ? caller.inputs[i] : "";
    }
    count(1 + function.inputs.size());
  }

  std::vector<NodeProto> nodes() {
    std::vector<NodeProto> body = function_.nodes;
    for (NodeProto& node : body) adapt(node);
    for (size_t i = 0; i < caller_.outputs.size(); ++i) {
      NodeProto& result = body.emplace_back();
      result.op_type = "Identity";
      result.inputs = {function_.outputs[i]};
      rename(result.inputs[0]);
      result.outputs = {caller_.outputs[i]};
    }
    return body;
  }

 private:
  // Functions that each call the next twice make a huge graph from a tiny file. The items are
  // nodes, names and numbers, and a node has at least one name.
  void count(size_t items) {
    copied_ += items;
    require_within(Limit::nodes, static_cast<int64_t>(copied_ / 2),
                   "what the local functions expand to");
  }

  void rename(std::string_view& name) {
    count(1 + name.size() / sizeof(NodeProto));
    if (name.empty()) return;
    const auto [entry, is_new] = names_.try_emplace(name);
    if (is_new) {
      entry->second =
          model_.new_names.emplace_back(fmt::format("{:.64}#{}/{}", function_.name, number_, name));
    }
    name = entry->second;
  }

  void adapt(GraphProto& graph) {
    for (NodeProto& node : graph.nodes) adapt(node);
    for (Initializer& initializer : graph.initializers) rename(initializer.name);
    for (ValueInfoProto& input : graph.inputs) rename(input.name);
    for (ValueInfoProto& output : graph.outputs) rename(output.name);
  }

  void adapt(NodeProto& node) {
    rename(node.name);
    for (std::string_view& name : node.inputs) rename(name);
    for (std::string_view& name : node.outputs) rename(name);
    node.opset = function_.opset;
    count(node.attributes.size());
    for (AttributeProto& attribute : std::exchange(node.attributes, {})) {
      if (attribute.reference.empty() && attribute.graph) {
        attribute.graph = std::make_shared<GraphProto>(*attribute.graph);
        adapt(*attribute.graph);
      }
      const AttributeProto* value = attribute.reference.empty() ? &attribute : argument(attribute);
      if (value == nullptr) continue;
      count(value->integers.size() + value->numbers.size() + value->texts.size());
      node.attributes.emplace_back(*value).name = attribute.name;
    }
  }

  // Null if the call leaves it out, and it has no default.
  const AttributeProto* argument(const AttributeProto& attribute) const {
    const AttributeProto* given = find_attribute(caller_.attributes, attribute.reference);
    if (given == nullptr) given = find_attribute(function_.defaults, attribute.reference);
    if (given != nullptr && given->graph) {
      fail(ErrorCode::unsupported, "passing a graph to the function {} is not supported",
           function_.name);
    }
    return given;
  }

  const FunctionProto& function_;
  const NodeProto& caller_;
  ModelProto& model_;
  size_t& copied_;
  size_t number_;  // differs for each call
  std::unordered_map<std::string_view, std::string_view> names_;
};

class Inliner {
 public:
  explicit Inliner(ModelProto& model) : model_(model) {
    for (const FunctionProto& function : model.functions) {
      const Key key{function.domain, function.name, function.overload};
      require(functions_.emplace(key, &function).second, "the function {} is defined twice",
              function.name);
    }
  }

  void expand(GraphProto& graph, size_t depth) {
    for (NodeProto& node : std::exchange(graph.nodes, {})) append(std::move(node), graph, depth);
  }

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  void append(NodeProto node, GraphProto& graph, size_t depth) {
    require_within(Limit::nesting, static_cast<int64_t>(depth),
                   "the depth of functions and subgraphs");
    const auto found = functions_.find({node.domain, node.op_type, node.overload});
    if (found == functions_.end()) {
      for (const AttributeProto& attribute : node.attributes) {
        if (attribute.graph) expand(*attribute.graph, depth + 1);
      }
      return graph.nodes.push_back(std::move(node));
    }
    const FunctionProto& function = *found->second;
    require(std::ranges::count(open_, &function) == 0, "the function {} calls itself",
            function.name);
    open_.push_back(&function);
    for (NodeProto& inner : Call(function, node, model_, copied_).nodes()) {
      append(std::move(inner), graph, depth + 1);
    }
    open_.pop_back();
  }

  ModelProto& model_;
  std::map<Key, const FunctionProto*> functions_;
  std::vector<const FunctionProto*> open_;
  size_t copied_ = 0;
};

}  // namespace

void inline_functions(ModelProto& model) { Inliner(model).expand(model.graph, 0); }

}  // namespace whimbrel::onnx
