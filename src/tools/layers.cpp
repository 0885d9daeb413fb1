#include "tools/layers.h"

#include <algorithm>
#include <map>
#include <memory>

#include "core/check.h"
#include "ops/shape/transpose.h"
#include "ops/transforms/chain_builder.h"
#include "passes/passes.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tools {
namespace {

struct Watch {
  int64_t serial = 0;  // tells watchers apart, which would be merged as duplicates
  Watcher watcher{};
  WHIMBREL_OPERATOR(Watch, serial)

  static constexpr Traits traits{};
  static Type infer(const Inputs& in) { return in[0]; }
  void evaluate(InTensors in, OutTensors out) const {
    std::ranges::copy(in[0].bytes(), out[0].bytes().begin());
    const int64_t channels = in[0].shape().back();
    if (in[0].dtype() == DType::f32) return watcher(in[0].values<float>(), channels);
    watcher(whimbrel::evaluate(Cast{DType::f32}, {in[0]})[0].values<float>(), channels);
  }
};

class Editor {
 public:
  explicit Editor(const std::function<void(Graph&, std::span<const Layer>)>& edit) : edit_(edit) {}

  Graph edited(Graph graph) {
    std::vector<Layer> layers;
    const auto edit_subgraph = [&](const Subgraph& inner) -> Subgraph {
      return std::make_shared<Graph>(edited(*inner));
    };
    for (const Node node : graph.nodes()) {
      if (is_layer(node)) layers.push_back({node, count_++, unique(node.name())});
      if (node.op().subgraphs().empty()) continue;
      const Node copy = Builder(graph, node)
                            .add_node(node.op().map_subgraphs(edit_subgraph),
                                      {node.inputs().begin(), node.inputs().end()});
      replace_outputs(graph, node, copy.outputs());
    }
    edit_(graph, layers);
    graph.remove_unused();
    return graph;
  }

 private:
  std::string unique(const std::string& name) {
    const size_t uses = ++names_[name];
    return uses == 1 ? name : unique(fmt::format("{}#{}", name, uses));
  }

  const std::function<void(Graph&, std::span<const Layer>)>& edit_;
  size_t count_ = 0;
  std::map<std::string, size_t> names_;
};

// On the cpu back end, these Transposes cancel those around the convolutions.
Value with_axis_moved(Builder& builder, Value value, size_t from, size_t to) {
  if (from == to) return value;
  return builder.add(Transpose{moving_axis(value.shape().rank(), from, to)}, {value});
}

}  // namespace

bool is_layer(Node node) {
  const Op& op = node.op();
  const bool is_product =
      op.is<Conv>() || op.is<MatMul>() || op.is<IntegerConv>() || op.is<IntegerMatMul>();
  return is_product && node.input(1).constant() && node.input(1).shape().rank() >= 2 &&
         !node.input(0).constant() && node.input(0).shape().is_ranked();
}

Graph edit_layers(const Graph& graph,
                  const std::function<void(Graph&, std::span<const Layer>)>& edit) {
  return Editor(edit).edited(graph);
}

void for_each_node(const Graph& graph, const std::function<void(Node)>& visit) {
  for (const Node node : graph.nodes()) {
    visit(node);
    for (const Subgraph& inner : node.op().subgraphs()) for_each_node(*inner, visit);
  }
}

Graph simplified(Graph graph) {
  // What `prepend` has made, such as a picture's geometry, may be read by what is appended later.
  for (const Node node : graph.nodes()) {
    for (const Value result : node.outputs()) {
      if (result.name().starts_with(prepared_name(""))) graph.add_output(result.name(), result);
    }
  }
  const std::vector<std::string> fusions_of_private_operators{"fuse_pictures"};
  simplify(graph, fusions_of_private_operators);
  return graph;
}

Graph without_kept_results(Graph graph, size_t outputs) {
  for (const GraphOutput& kept : graph.outputs().subspan(outputs)) {
    if (kept.value.producer()) graph.set_name(kept.value, kept.name);
  }
  graph.set_outputs({graph.outputs().begin(), graph.outputs().begin() + outputs});
  return graph;
}

size_t channel_axis_of(Node layer, Value value) {
  const auto* conv = layer.op().as<Conv>();
  const auto* integer = layer.op().as<IntegerConv>();
  const bool is_first = (conv != nullptr && conv->layout == Layout::channels_first) ||
                        (integer != nullptr && integer->layout == Layout::channels_first);
  return is_first ? 1 : value.shape().rank() - 1;
}

Value with_channels_last(Builder& builder, Value value, size_t channel_axis) {
  return with_axis_moved(builder, value, channel_axis, value.shape().rank() - 1);
}

Value with_channels_at(Builder& builder, Value value, size_t channel_axis) {
  return with_axis_moved(builder, value, value.shape().rank() - 1, channel_axis);
}

Value watch(Builder& builder, Value value, size_t channel_axis, size_t serial, Watcher watcher) {
  const Watch op{static_cast<int64_t>(serial), std::move(watcher)};
  const Value rows = builder.add(op, {with_channels_last(builder, value, channel_axis)});
  return with_channels_at(builder, rows, channel_axis);
}

}  // namespace whimbrel::tools
