// A convolution with a few filters takes as long as one with a whole vector of them. So those that
// read one input alike, as the heads of a detector do, share one vector and are split afterwards.

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/text.h"
#include "passes/backend_passes.h"
#include "passes/constant_inputs.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

struct Siblings {
  std::vector<Node> nodes;
  int64_t filters = 0;
};

// 0 unless the node is a convolution that can be merged.
int64_t filters_of(Node node) {
  const auto* conv = node.op().as<Conv>();
  if (conv == nullptr || conv->groups != 1 || node.output().dtype() != DType::f32) return 0;
  if (!has_constant_weights(node) || !node.output().shape().is_ranked()) return 0;
  return node.input(1).constant().shape()[0];
}

void merge(Graph& graph, const std::vector<Node>& nodes) {
  if (nodes.size() < 2) return;
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
  std::vector<int64_t> widths;
  for (const Node node : nodes) {
    widths.push_back(filters_of(node));
    weights.push_back(node.input(1).constant());
    biases.push_back(node.input(2) ? node.input(2).constant()
                                   : Tensor::zeros(DType::f32, {widths.back()}));
  }
  Builder builder(graph, nodes[0]);
  const Conv& conv = *nodes[0].op().as<Conv>();
  const Value all =
      builder.add(conv, {nodes[0].input(0), builder.constant(evaluate(Concat{}, weights)[0]),
                         builder.constant(evaluate(Concat{}, biases)[0])});
  const Split split{conv.layout == Layout::channels_last ? -1 : 1, std::ssize(nodes)};
  const Node parts = builder.add_node(split, {all, builder.integers(widths)});
  for (size_t i = 0; i < nodes.size(); ++i) graph.replace(nodes[i].output(), parts.output(i));
}

}  // namespace

void merge_narrow_convs(Graph& graph, const std::string& backend, int64_t lanes) {
  std::map<std::string, Siblings> open;
  std::vector<Siblings> full;
  for (const Node node : graph.nodes()) {
    const int64_t filters = node.backend() == backend ? filters_of(node) : 0;
    if (filters == 0 || filters >= lanes) continue;
    const std::span kernel = std::span(node.input(1).constant().shape()).subspan(1);
    Siblings& siblings =
        open[fmt::format("{} {} {}", node.input(0).id(), node.op(), join(kernel, ","))];
    if (siblings.filters + filters > lanes) full.push_back(std::exchange(siblings, {}));
    siblings.nodes.push_back(node);
    siblings.filters += filters;
  }
  for (const Siblings& siblings : full) merge(graph, siblings.nodes);
  for (const auto& [key, siblings] : open) merge(graph, siblings.nodes);
}

}  // namespace whimbrel
