#include <algorithm>
#include <vector>

#include "graph/instructions.h"
#include "passes/backend_passes.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel {
namespace {

// Gathers the inputs of a fused expression. Each value is listed once, and f32 scalars not at all.
class Operands {
 public:
  /// The first `reserved` inputs of the expression are not among these.
  explicit Operands(size_t reserved = 0) : reserved_(reserved) {}

  Expression of(Value value) {
    const Tensor& constant = value.constant();
    if (constant && constant.size() == 1 && constant.dtype() == DType::f32)
      return constant.number_at(0);
    const size_t index = std::ranges::find(values, value) - values.begin();
    if (index == values.size()) {
      values.push_back(value);
      terms_.push_back(Expression::input(reserved_ + index));
    }
    return terms_[index];
  }

  /// The node's formula, with `inner` in the place of the input `inlined`.
  Expression formula(Node node, Value inlined = {}, const Expression& inner = {}) {
    std::vector<Expression> inputs;
    for (const Value input : node.inputs()) inputs.push_back(input == inlined ? inner : of(input));
    return node.op().formula().substitute(inputs);
  }

  std::vector<Value> values;

 private:
  size_t reserved_;
  std::vector<Expression> terms_;
};

// Whether the value exists only for this node, which needs each of its elements once.
bool feeds_only(Value value, Node node) {
  return value.producer() && value.producer().backend() == node.backend() &&
         !value.is_graph_output() && value.shape() == node.output().shape() &&
         std::ranges::all_of(value.uses(), [&](const Use& use) { return use.node == node; });
}

Value add_if_accepted(Builder& builder, const Op& op, const Expression& expression,
                      const std::vector<Value>& inputs, Node replaced,
                      const AcceptsFusion& accepts) {
  if (inputs.empty() || flatten(expression).size() > max_instructions) return {};
  std::vector<const Descriptor*> descriptors(inputs.size());
  std::ranges::transform(inputs, descriptors.begin(),
                         [](Value input) { return input ? &input.descriptor() : nullptr; });
  // A scalar that has become part of the expression may have been what raised the rank.
  const Type out = op.infer(Inputs(descriptors))[0].type;
  return out.shape == replaced.output().shape() && accepts(op, Inputs(descriptors), out)
             ? builder.add(op, inputs)
             : Value();
}

Value merge_into_chain(Builder& builder, Node node, const AcceptsFusion& accepts) {
  for (const Value input : node.inputs()) {
    if (!feeds_only(input, node) || !input.producer().op().is_elementwise()) continue;
    Operands operands;
    const Expression inner = operands.formula(input.producer());
    const Expression whole = operands.formula(node, input, inner);
    if (const Value fused =
            add_if_accepted(builder, Formula{whole}, whole, operands.values, node, accepts))
      return fused;
  }
  return {};
}

// A lone operator gains too from having its scalars in the expression, where they can be matched.
Value inline_scalars(Builder& builder, Node node, const AcceptsFusion& accepts) {
  Operands operands;
  const Expression whole = operands.formula(node);
  if (operands.values.size() == node.inputs().size()) return {};
  return add_if_accepted(builder, Formula{whole}, whole, operands.values, node, accepts);
}

bool is_product(const Op& op) {
  return op.is<Conv>() || op.is<MatMul>() || op.is<IntegerConv>() || op.is<IntegerMatMul>();
}

Value merge_into_epilogue(Graph& graph, Node node, Value input, const AcceptsFusion& accepts) {
  const Node producer = input.producer();
  const auto* earlier = producer.op().as<WithEpilogue>();
  WithEpilogue fused =
      earlier != nullptr ? *earlier : WithEpilogue{producer.op(), std::ssize(producer.inputs())};

  Operands operands(1);
  std::vector<Expression> terms{Expression::input(0)};
  for (const Value extra : producer.inputs().subspan(fused.op_inputs))
    terms.push_back(operands.of(extra));
  fused.epilogue = operands.formula(node, input, fused.epilogue.substitute(terms));

  std::vector<Value> inputs(producer.inputs().begin(), producer.inputs().begin() + fused.op_inputs);
  inputs.insert(inputs.end(), operands.values.begin(), operands.values.end());
  Builder builder(graph, producer);
  return add_if_accepted(builder, fused, fused.epilogue, inputs, node, accepts);
}

void fuse_into(bool (*is_head)(Node), Graph& graph, const std::string& backend,
               const AcceptsFusion& accepts) {
  rewrite_nodes(graph, [&](Builder& /*builder*/, Node node) -> Value {
    if (node.backend() != backend || !node.op().is_elementwise()) return {};
    for (const Value input : node.inputs()) {
      if (!feeds_only(input, node) || !is_head(input.producer())) continue;
      if (const Value fused = merge_into_epilogue(graph, node, input, accepts)) return fused;
    }
    return {};
  });
}

}  // namespace

void fuse_chains(Graph& graph, const std::string& backend, const AcceptsFusion& accepts) {
  for (Node node : graph.nodes()) {
    if (node.is_removed() || node.backend() != backend || !node.op().is_elementwise()) continue;
    Builder builder(graph, node);
    for (Value fused = inline_scalars(builder, node, accepts);
         fused || (fused = merge_into_chain(builder, node, accepts)); fused = {}) {
      graph.replace(node.output(), fused);
      node = fused.producer();
    }
  }
}

void fuse_epilogues(Graph& graph, const std::string& backend, const AcceptsFusion& accepts) {
  fuse_into([](Node node) { return node.op().is<WithEpilogue>() || is_product(node.op()); }, graph,
            backend, accepts);
}

void fuse_into_resizes(Graph& graph, const std::string& backend, const AcceptsFusion& accepts) {
  fuse_into([](Node node) { return node.op().is<Interpolate>() && node.input(1).constant(); },
            graph, backend, accepts);
}

}  // namespace whimbrel
