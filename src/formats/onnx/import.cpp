// The model as a whole: what it needs that we lack, and its inputs and outputs.

#include "formats/onnx/import.h"

#include <algorithm>
#include <array>
#include <set>
#include <string>

#include "core/text.h"
#include "formats/onnx/local_functions.h"
#include "formats/onnx/random_draws.h"
#include "formats/onnx/scope.h"
#include "formats/onnx/translation.h"
#include "formats/onnx/wire.h"

namespace whimbrel::onnx {
namespace {

void check_opset(int64_t opset) {
  if (opset < oldest_opset || opset > newest_opset) {
    fail(ErrorCode::unsupported, "the model uses opset {}, but only {} to {} are supported", opset,
         oldest_opset, newest_opset);
  }
}

Blockers check_support(const ModelProto& model) {
  Blockers blockers;
  blockers.add_unsupported_operators(model.graph);
  try {
    if (!model.opset) refuse_encoding("it names no opset");
    check_opset(*model.opset);
    for (const FunctionProto& function : model.functions)
      check_opset(function.opset.value_or(*model.opset));
    require(!model.graph.outputs.empty(), "the model has no outputs");
  } catch (const Error& error) {
    blockers.add(error);
    blockers.raise();
  }
  return blockers;
}

// Axes of one name have one extent, so those without a real name each need a name of their own.
class Symbols {
 public:
  explicit Symbols(const GraphProto& graph) {
    for (const ValueInfoProto& input : graph.inputs) {
      if (!input.type.shape) continue;
      for (const DimensionProto& dimension : *input.type.shape) taken_.emplace(dimension.name);
    }
  }

  Dim to_dim(const DimensionProto& dimension, std::string_view input, size_t axis) {
    constexpr std::array placeholders{"", "?", "*", "-1", "None", "none", "unk", "unknown"};
    if (dimension.value >= 0) return dimension.value;
    if (std::ranges::find(placeholders, dimension.name) == placeholders.end()) {
      return Dim::symbol(std::string(dimension.name));
    }
    std::string name = fmt::format("{}_{}", input, axis);
    while (!taken_.insert(name).second) name += '_';
    return Dim::symbol(name);
  }

 private:
  std::set<std::string> taken_;
};

Type to_type(const ValueInfoProto& input, Symbols& symbols) {
  std::span<const TypeProto::Wrapper> wrappers = input.type.wrappers;
  const auto unwrap = [&](TypeProto::Wrapper wrapper) {
    const bool found = !wrappers.empty() && wrappers.front() == wrapper;
    if (found) wrappers = wrappers.subspan(1);
    return found;
  };
  Type type{.shape = Shape::unranked()};
  type.optional = unwrap(TypeProto::Wrapper::optional);
  if (unwrap(TypeProto::Wrapper::sequence)) type.kind = Kind::sequence;
  if (!wrappers.empty()) {
    fail(ErrorCode::unsupported, "maps, sparse tensors and nested sequences are not supported");
  }
  type.dtype = to_dtype(input.type.element_type);
  if (!input.type.shape) return type;

  std::vector<Dim> dims;
  for (const DimensionProto& dimension : *input.type.shape) {
    // A symbol is one extent for the whole run, which the tensors of a sequence need not share.
    const bool varies = !type.is_tensor() && dimension.value < 0;
    dims.push_back(varies ? Dim::unknown() : symbols.to_dim(dimension, input.name, dims.size()));
  }
  return type.with_shape(std::move(dims));
}

}  // namespace

Graph import_model(ModelProto model, TensorReader& tensors) {
  inline_functions(model);
  Blockers blockers = check_support(model);

  Graph graph;
  Scope scope(model.graph, graph, tensors, *model.opset);
  scope.blockers() = std::move(blockers);
  Symbols symbols(model.graph);
  for (const ValueInfoProto& input : model.graph.inputs) {
    if (scope.is_initializer(input.name)) continue;
    try {
      scope.define(input.name, graph.add_input(std::string(input.name), to_type(input, symbols)));
    } catch (const Error& error) {
      scope.blockers().add(located(error, fmt::format("input \"{}\"", input.name)));
      scope.define_stand_in(input.name);
    }
  }
  Value draw_count;
  if (connect_random_nodes(model.graph)) {
    draw_count = graph.add_input(std::string(draw_count_name), {DType::i64});
    scope.define(draw_count_name, draw_count);
  }
  scope.import_as_whole_graph();
  if (draw_count) count_draws(graph, draw_count);
  for (const auto& [key, value] : model.metadata) graph.metadata().emplace(key, value);
  return graph;
}

}  // namespace whimbrel::onnx
