#include "formats/onnx/random_draws.h"

#include <algorithm>

#include "formats/onnx/translation.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::onnx {
namespace {

bool is_random(const NodeProto& node) {
  return node.domain.empty() &&
         std::ranges::count(random_translators(), node.op_type, &Translator::op_type) > 0;
}

void connect(GraphProto& graph, size_t& found) {
  for (NodeProto& node : graph.nodes) {
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) connect(*attribute.graph, found);
    }
    if (!is_random(node)) continue;
    node.inputs.push_back(draw_count_name);
    // Negative, so as not to meet the seeds that people choose.
    const float seed = -static_cast<float>(++found);
    if (std::ranges::count(node.attributes, std::string_view("seed"), &AttributeProto::name) > 0)
      continue;
    AttributeProto& attribute = node.attributes.emplace_back();
    attribute.name = "seed";
    attribute.type = AttributeProto::Type::number;
    attribute.number = seed;
  }
}

}  // namespace

bool connect_random_nodes(GraphProto& graph) {
  size_t found = 0;
  connect(graph, found);
  return found > 0;
}

// Counts meet again only after a billion rounds.
Value draws_in_round(Builder& builder, Value count, Value round) {
  return builder.add(Formula{Expression::input(0) * 1'000'000'007 + Expression::input(1)},
                     {count, round});
}

void count_draws(Graph& graph, Value count) {
  Builder builder(graph, count.name());
  graph.add_output(count.name(), builder.add(Add{}, {count, builder.scalar(1, DType::i64)}));
  graph.add_state({count.name(), count.name(), Tensor::scalar<int64_t>(0)});
}

}  // namespace whimbrel::onnx
