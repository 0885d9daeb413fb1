// Arithmetic on f16 and bf16 runs in f32, for which back ends have their kernels. Results pass from
// one such node to the next without being rounded. A cast that the model asks for still rounds for
// every reader that does no such arithmetic.

#include <algorithm>
#include <unordered_map>
#include <variant>

#include "graph/instructions.h"
#include "ops/built_in.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

bool is_half(Value value) {
  return value && (value.dtype() == DType::f16 || value.dtype() == DType::bf16);
}

// Such an operator would not follow its inputs into f32, and a caller's own need not.
bool keeps_its_types(const Op& op) {
  return !is_built_in(op) || std::ranges::any_of(op.fields(), [](const Field& field) {
    if (const auto* expression = std::get_if<Expression>(&field.content)) {
      return std::ranges::count(flatten(*expression), Primitive::cast, &Instruction::primitive) > 0;
    }
    return std::holds_alternative<DType>(field.content) ||
           std::holds_alternative<Subgraph>(field.content) ||
           std::holds_alternative<std::shared_ptr<const Op>>(field.content);
  });
}

class Widener {
 public:
  explicit Widener(Graph& graph) : graph_(graph) {}

  bool run() {
    for (const Node node : graph_.nodes()) {
      if (node.is_removed() || std::ranges::none_of(node.inputs(), is_half)) continue;
      if (is_widened(node.input(0)) && node.op().is<Cast>() &&
          node.output().dtype() == DType::f32) {
        graph_.replace(node.output(), widened_.at(node.input(0).id()));
      } else if (gains(node)) {
        widen(node);
      }
    }
    return !widened_.empty();
  }

 private:
  bool is_widened(Value value) const { return value && widened_.contains(value.id()); }

  // Elements that are only moved, such as those of an embedding table, stay small.
  bool gains(Node node) const {
    const Op& op = node.op();
    if (op.is<IsNaN>() || op.is<ShapeOf>()) return is_widened(node.input(0));
    if (op.is_dynamic() || std::ranges::none_of(node.outputs(), is_half) || keeps_its_types(op)) {
      return false;
    }
    return op.traits().moved_inputs.bits == 0 ||
           std::ranges::any_of(node.inputs(), [&](Value input) { return is_widened(input); });
  }

  Value wide_input(Builder& builder, Value input, bool is_arithmetic) const {
    if (!is_half(input)) return input;
    if (is_widened(input)) return widened_.at(input.id());
    if (is_arithmetic && produced_by<Cast>(input) != nullptr) input = input.producer().input(0);
    return input.dtype() == DType::f32 ? input : builder.add(Cast{DType::f32}, {input});
  }

  void widen(Node node) {
    Builder builder(graph_, node);
    std::vector<Value> inputs;
    for (const Value input : node.inputs()) {
      inputs.push_back(wide_input(builder, input, node.op().traits().moved_inputs.bits == 0));
    }
    const Node wide = builder.add_node(node.op(), inputs);
    std::vector<Value> results(wide.outputs().begin(), wide.outputs().end());
    for (size_t i = 0; i < results.size(); ++i) {
      if (!is_half(node.output(i))) continue;
      results[i] = builder.add(Cast{node.output(i).dtype()}, {wide.output(i)});
      widened_[results[i].id()] = wide.output(i);
    }
    replace_outputs(graph_, node, results);
  }

  Graph& graph_;
  std::unordered_map<size_t, Value> widened_;  // by the id of its rounded copy
};

}  // namespace

bool widen_halves(Graph& graph) { return Widener(graph).run(); }

}  // namespace whimbrel
