#include "backends/cpu/native_bytes.h"

#include <algorithm>
#include <unordered_map>

#include "core/integer_range.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel::cpu {
namespace {

constexpr size_t data_zero_input = 3;

bool is_fused_product(const Op& op) {
  const auto* fused = op.as<WithEpilogue>();
  return fused != nullptr && (fused->op.is<IntegerConv>() || fused->op.is<IntegerMatMul>()) &&
         fused->op_inputs > static_cast<int64_t>(data_zero_input);
}

bool is_byte_table(Node node) {
  return node.op().is<Lookup>() && node.input(1).constant() && is_byte(node.output().dtype());
}

// Whether the sum, moved by 128 steps of its result, might leave an i32.
bool may_wrap(const QuantizedAdd& add, Node node) {
  int64_t low = add.offset - (int64_t{128} << add.shift);
  int64_t high = add.offset + (int64_t{128} << add.shift);
  for (const size_t i : {0, 1}) {
    const IntegerRange range = IntegerRange::of(node.input(i).dtype());
    low += std::min(range.min * add.multipliers[i], range.max * add.multipliers[i]);
    high += std::max(range.min * add.multipliers[i], range.max * add.multipliers[i]);
  }
  return low < INT32_MIN || high > INT32_MAX;
}

class Converter {
 public:
  Converter(Graph& graph, const std::string& backend, DType native)
      : graph_(graph),
        backend_(backend),
        native_(native),
        shift_(native == DType::u8 ? 128 : -128) {}

  void run() {
    for (const Node node : graph_.nodes()) {
      const auto is_converted = [&](Value input) {
        return input && converted_.contains(input.id());
      };
      if (node.is_removed() || node.outputs().size() != 1) continue;
      const bool converts = can_convert(node.output());
      if (!converts && std::ranges::none_of(node.inputs(), is_converted)) continue;
      const Value rebuilt = rebuild(node, converts);
      if (converts) {
        converted_[node.output().id()] = rebuilt;
      } else {
        graph_.replace(node.output(), rebuilt);
      }
    }
    graph_.remove_unused();
  }

 private:
  bool can_adapt(Node node) const {
    return node.backend() == backend_ &&
           (is_fused_product(node.op()) || node.op().is<QuantizedAdd>() || is_byte_table(node));
  }

  bool can_convert(Value value) const {
    const auto can_read = [&](const Use& use) {
      if (!can_adapt(use.node)) return false;
      if (!is_fused_product(use.node.op())) return true;
      const Value zero_point = use.node.input(data_zero_input);
      return use.input == 0 && zero_point && zero_point.constant();
    };
    const auto* add = value.producer() ? value.producer().op().as<QuantizedAdd>() : nullptr;
    if (add != nullptr && may_wrap(*add, value.producer())) return false;
    return is_byte(value.dtype()) && value.dtype() != native_ && !value.is_graph_output() &&
           can_adapt(value.producer()) && std::ranges::all_of(value.uses(), can_read);
  }

  // Adding wraps, and so flips the top bit.
  Expression moved(const Expression& x) const { return cast(x + -shift_, native_); }

  Value rebuild(Node node, bool converts) {
    Builder builder(graph_, node);
    std::vector<Value> inputs(node.inputs().begin(), node.inputs().end());
    const auto take = [&](size_t i) {
      const auto found = converted_.find(inputs[i].id());
      if (found != converted_.end()) inputs[i] = found->second;
      return found != converted_.end();
    };
    const auto move_constant = [&](size_t i) {
      const Formula formula{moved(Expression::input(0))};
      inputs[i] = builder.constant(evaluate(formula, {inputs[i].constant()})[0]);
    };
    if (const auto* given = node.op().as<WithEpilogue>()) {
      WithEpilogue fused = *given;
      if (take(0)) move_constant(data_zero_input);
      if (converts) fused.epilogue = moved(fused.epilogue);
      return builder.add(fused, inputs);
    }
    if (node.op().is<Lookup>()) {
      take(0);  // a table starts from the lowest number of either type
      if (converts) move_constant(1);
      return builder.add(node.op(), inputs);
    }
    QuantizedAdd add = *node.op().as<QuantizedAdd>();
    for (const size_t i : {0, 1}) add.offset -= take(i) ? shift_ * add.multipliers[i] : 0;
    if (converts) {
      const IntegerRange range = IntegerRange::of(add.to).narrowed(add.min, add.max);
      add.offset += shift_ * (int64_t{1} << add.shift);
      add.min = range.min + shift_;
      add.max = range.max + shift_;
      add.to = native_;
    }
    add.offset = static_cast<int32_t>(add.offset);
    return builder.add(add, inputs);
  }

  Graph& graph_;
  const std::string& backend_;
  DType native_;
  int shift_;
  std::unordered_map<size_t, Value> converted_;  // by the id of the original
};

}  // namespace

void use_native_bytes(Graph& graph, const std::string& backend, const Machine& machine) {
  // Without a dot product, data is copied anyway, to widen it.
  if (machine.integers.numbers_per_word != 4) return;
  Converter(graph, backend, machine.integers.signed_data ? DType::i8 : DType::u8).run();
}

}  // namespace whimbrel::cpu
