#include "backends/opencl/chained_conv.h"

#include <algorithm>

#include "passes/rewrites.h"

namespace whimbrel::opencl {
namespace {

// Null unless it is one of floats, channels-last and with constant weights.
const Conv* plain_conv(Node node) {
  const auto* fused = node.op().as<WithEpilogue>();
  const auto* conv = (fused != nullptr ? fused->op : node.op()).as<Conv>();
  if (conv == nullptr || conv->layout != Layout::channels_last) return nullptr;
  const Value data = node.input(0);
  const Tensor& weights = node.input(1).constant();
  const bool is_plain = (data.dtype() == DType::f32 || data.dtype() == DType::f16) &&
                        data.shape().is_ranked() && weights && weights.size() > 0;
  return is_plain ? conv : nullptr;
}

bool is_pointwise(Node node) {
  const Conv* conv = plain_conv(node);
  return conv != nullptr && conv->groups == 1 && node.input(1).shape().product(2) == 1 &&
         std::ranges::all_of(conv->strides, [](int64_t stride) { return stride == 1; }) &&
         std::ranges::all_of(conv->pads, [](int64_t pad) { return pad == 0; });
}

bool may_lead(Node node) {
  if (node.op().is_elementwise()) return true;
  const Conv* conv = plain_conv(node);
  if (conv == nullptr) return false;
  const Shape& weights = node.input(1).shape();
  if (conv->groups > 1) return weights[0] == conv->groups && weights[1] == 1;
  const Shape& data = node.input(0).shape();
  return is_pointwise(node) && data.product(1) == weights[1];
}

}  // namespace

Type ChainedConv::infer(const Inputs& in) const { return Links(*this, in).second().out[0]; }

Links::Links(const ChainedConv& chain, const Inputs& in) : chain_(chain), second_in_{&between_} {
  for (size_t i = 0; i < in.size(); ++i) {
    const bool is_firsts = i == 0 || i >= chain.position_of(1);
    (is_firsts ? first_in_ : second_in_).push_back(in.has(i) ? &in.descriptor(i) : nullptr);
  }
  between_.type = chain.first.infer(Inputs(first_in_))[0].type;
  result_ = chain.second.infer(Inputs(second_in_))[0].type;
}

void chain_convs(Graph& graph, const std::string& backend) {
  graph.remove_unused();
  rewrite_nodes(graph, [&](Builder& builder, Node node) -> Value {
    if (node.backend() != backend || !is_pointwise(node)) return {};
    const Value between = node.input(0);
    const Node first = between.producer();
    if (!first || first.backend() != backend || between.is_graph_output() ||
        between.uses().size() != 1 || !may_lead(first)) {
      return {};
    }
    std::vector<Value> inputs(node.inputs().begin(), node.inputs().end());
    inputs[0] = first.input(0);
    inputs.insert(inputs.end(), first.inputs().begin() + 1, first.inputs().end());
    return builder.add(ChainedConv{first.op(), node.op(), std::ssize(node.inputs())}, inputs);
  });
}

}  // namespace whimbrel::opencl
