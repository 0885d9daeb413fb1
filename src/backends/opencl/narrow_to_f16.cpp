// One sweep in order of execution. A narrowed node is followed by a Cast back to f32, which later
// nodes look through, and which is dropped if they all do.

#include "backends/opencl/narrow_to_f16.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "passes/packed_attention.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel::opencl {
namespace {

bool is_attention(const Op& op) { return op.is<Attention>() || op.is<PackedAttention>(); }

bool is_product(const Op& op) {
  return op.is<Conv>() || op.is<ConvTranspose>() || op.is<MatMul>() || is_attention(op);
}

// Those whose results are no larger than their inputs, roughly, and whose kernels take an epilogue.
bool keeps_range(const Op& op) {
  const auto* reduce = op.as<Reduce>();
  return op.is<Pool>() || op.is<LayerNorm>() || op.is<Softmax>() || op.is<Transpose>() ||
         (reduce != nullptr && reduce->reduction != Reduction::sum &&
          reduce->reduction != Reduction::product);
}

bool only_moves(const Op& op) {
  return op.traits().moved_inputs.bits != 0 || op.is<Pad>() || op.is<Interpolate>();
}

class Narrower {
 public:
  Narrower(Graph& graph, const std::string& backend) : graph_(graph), backend_(backend) {}

  void run() {
    for (const Node node : graph_.nodes()) {
      if (node.is_removed()) continue;
      if (node.op().traits().reads_only_shapes) {
        for (size_t i = 0; i < node.inputs().size(); ++i) {
          if (is_narrow(node.input(i))) graph_.connect({node, i}, narrow_.at(node.input(i).id()));
        }
      } else if (node.backend() == backend_) {
        visit(node);
      }
    }
    graph_.remove_unused();
  }

 private:
  bool is_narrow(Value value) const { return value && narrow_.contains(value.id()); }

  // The scores of a Softmax may hold masks far beyond the range of f16.
  DType type_for(Value output) const {
    const auto needs_f32 = [&](const Use& use) {
      const Op& op = use.node.op();
      return op.is<Softmax>() || (use.node.backend() != backend_ && !op.traits().reads_only_shapes);
    };
    const bool may_narrow =
        !output.is_graph_output() && std::ranges::none_of(output.uses(), needs_f32);
    return may_narrow && output.dtype() == DType::f32 ? DType::f16 : output.dtype();
  }

  Value narrowed(Builder& builder, Value value) {
    if (!value || value.dtype() != DType::f32) return value;
    if (is_narrow(value)) return narrow_.at(value.id());
    const Cast cast{DType::f16};
    if (produced_by<Transpose>(value) != nullptr && value.producer().backend() == backend_) {
      const WithEpilogue fused{value.producer().op(), 1, Op(cast).formula()};
      return Builder(graph_, value.producer()).add(fused, {value.producer().input(0)});
    }
    return builder.add(cast, {value});
  }

  // Keeps a finite mask finite, so that a query whose keys are all hidden still has weights.
  static Value narrowed_mask(Builder& builder, Value mask) {
    constexpr double lowest_f16 = -65504;
    const Expression x = Expression::input(0);
    const Expression is_finite = -std::numeric_limits<double>::infinity() < x;
    return builder.add(Formula{cast(select(is_finite, maximum(x, lowest_f16), x), DType::f16)},
                       {mask});
  }

  // Appends a formula's operands as they are stored, and gives the terms that read them as f32.
  void add_operands(std::span<const Value> operands, std::vector<Value>& inputs,
                    std::vector<Expression>& terms) const {
    for (const Value operand : operands) {
      const Expression term = Expression::input(terms.size());
      terms.push_back(is_narrow(operand) ? cast(term, DType::f32) : term);
      inputs.push_back(is_narrow(operand) ? narrow_.at(operand.id()) : operand);
    }
  }

  void visit(Node node) {
    const Op& op = node.op();
    const auto* fused = op.as<WithEpilogue>();
    const Op& main = fused != nullptr ? fused->op : op;
    const bool follows =
        std::ranges::any_of(node.inputs(), [&](Value it) { return is_narrow(it); });
    Builder builder(graph_, node);
    std::vector<Value> inputs;
    std::vector<Expression> terms;

    if (op.is_elementwise() && follows) {
      add_operands(node.inputs(), inputs, terms);
      const Formula formula{cast(op.formula().substitute(terms), type_for(node.output()))};
      replace(builder, node, builder.add_node(formula, inputs));
    } else if (node.input(0).dtype() == DType::f32 &&
               (is_product(main) || (follows && keeps_range(main)))) {
      const int64_t count = fused != nullptr ? fused->op_inputs : std::ssize(node.inputs());
      for (const Value input : node.inputs().first(count)) {
        const bool is_mask = is_attention(main) && inputs.size() == 3 && input;
        inputs.push_back(is_mask ? narrowed_mask(builder, input) : narrowed(builder, input));
      }
      terms.push_back(cast(Expression::input(0), DType::f32));
      add_operands(node.inputs().subspan(count), inputs, terms);
      const Expression result = fused != nullptr ? fused->epilogue.substitute(terms) : terms[0];
      const DType dtype = type_for(node.output());
      const bool is_plain = fused == nullptr && dtype == DType::f16;
      replace(
          builder, node,
          builder.add_node(is_plain ? op : WithEpilogue{main, count, cast(result, dtype)}, inputs));
    } else if (follows && only_moves(op) && (is_narrow(node.input(0)) || op.is<Concat>())) {
      for (const Value input : node.inputs()) {
        const bool is_shape = op.traits().shape_inputs.contains(inputs.size());
        inputs.push_back(is_shape ? input : narrowed(builder, input));
      }
      replace(builder, node, builder.add_node(op, inputs));
    }
  }

  void replace(Builder& builder, Node node, Node narrow) {
    std::vector<Value> results(narrow.outputs().begin(), narrow.outputs().end());
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].dtype() == node.output(i).dtype()) continue;
      results[i] = builder.add(Cast{DType::f32}, {narrow.output(i)});
      narrow_[results[i].id()] = narrow.output(i);
    }
    replace_outputs(graph_, node, results);
  }

  Graph& graph_;
  const std::string& backend_;
  std::unordered_map<size_t, Value> narrow_;  // by the id of the f32 copy
};

}  // namespace

void narrow_to_f16(Graph& graph, const std::string& backend) { Narrower(graph, backend).run(); }

}  // namespace whimbrel::opencl
