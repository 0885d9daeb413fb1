// Bytes that depend, element by element, on just one tensor of bytes come from a table, however
// long the way between them: a quantised activation, or a change of scale. The reference kernels
// fill it.

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "core/integer_range.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel {
namespace {

// Takes operators apart until they have reference kernels.
Tensor evaluate_fully(const Op& op, const std::vector<Tensor>& inputs) {
  if (op.traits().view || op.has_reference_kernel()) return evaluate(op, inputs)[0];
  Graph graph;
  Builder builder(graph);
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const Tensor& input : inputs) values.push_back(input ? builder.constant(input) : Value());
  graph.add_output({}, op.decompose(builder, values)[0]);
  fold_constants(graph);
  return graph.outputs()[0].value.constant();
}

Tensor all_numbers(DType dtype) {
  Tensor numbers(dtype, {256});
  auto* first = reinterpret_cast<uint8_t*>(numbers.bytes().data());
  std::iota(first, first + 256, static_cast<uint8_t>(IntegerRange::of(dtype).min));
  return numbers;
}

class Tabulator {
 public:
  bool run(Graph& graph) {
    for (const Node node : graph.nodes()) follow(node);
    for (const Node node : std::views::reverse(order_)) mark(node.output());
    bool changed = false;
    for (const Node node : order_) {
      Function& function = functions_[node.output().id()];
      if (node.is_removed() || !function.leads_to_bytes) continue;
      const Value source = function.source;
      const Tensor table = function.table = table_of(node);
      if (!table || !is_byte(table.dtype()) || !function.is_needed) continue;
      const bool is_identity =
          table.dtype() == source.dtype() &&
          std::ranges::equal(table.bytes(), all_numbers(table.dtype()).bytes());
      if (!is_identity && node.op().is<Lookup>() && node.input(0) == source) continue;
      Builder builder(graph, node);
      const Value result =
          is_identity ? source : builder.add(Lookup{}, {source, builder.constant(table)});
      if (!is_identity) functions_[result.id()] = {source, table};
      graph.replace(node.output(), result);
      changed = true;
    }
    return changed;
  }

 private:
  struct Function {
    Value source;
    Tensor table{};
    bool is_needed = false;  // by something that no later table covers
    bool leads_to_bytes = false;
  };

  static bool is_parameter(Node node, size_t input) {
    const Value value = node.input(input);
    return !value || (value.constant() &&
                      (value.constant().size() == 1 || (node.op().is<Lookup>() && input == 1)));
  }

  Value source_of(Value value) const {
    const auto known = functions_.find(value.id());
    if (known != functions_.end()) return known->second.source;
    return is_byte(value.dtype()) && value.type().is_tensor() && !value.constant() ? value
                                                                                   : Value();
  }

  void follow(Node node) {
    const Op& op = node.op();
    if (!op.is_elementwise() && !op.is<Quantize>() && !op.is<Dequantize>() &&
        !op.is<QuantizedAdd>() && !(op.is<Lookup>() && node.input(1).constant())) {
      return;
    }
    Value source;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (is_parameter(node, i)) continue;
      // A scale that varies follows an axis of the data, which a table does not have.
      if (i > 0 && (op.is<Quantize>() || op.is<Dequantize>())) return;
      const Value own = source_of(node.input(i));
      if (!own || (source && own != source)) return;
      source = own;
    }
    if (!source || !source.shape().is_ranked() ||
        source.shape().rank() != node.output().shape().rank()) {
      return;
    }
    functions_[node.output().id()] = {source};
    order_.push_back(node);
  }

  void mark(Value value) {
    Function& function = functions_[value.id()];
    function.is_needed = value.is_graph_output();
    function.leads_to_bytes = is_byte(value.dtype());
    for (const Use& use : value.uses()) {
      const auto next = functions_.find(use.node.output().id());
      const bool is_followed = next != functions_.end();
      function.is_needed |=
          !is_followed || (next->second.is_needed && !is_byte(use.node.output().dtype()));
      function.leads_to_bytes |= is_followed && next->second.leads_to_bytes;
    }
  }

  Tensor table_of(Value value) const {
    const auto known = functions_.find(value.id());
    return known == functions_.end() ? all_numbers(value.dtype()) : known->second.table;
  }

  Tensor table_of(Node node) const {
    std::vector<Tensor> inputs(node.inputs().size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value input = node.input(i);
      if (!input) continue;
      inputs[i] = is_parameter(node, i) ? input.constant() : table_of(input);
      if (!inputs[i]) return {};
      if (inputs[i].size() == 1) inputs[i] = inputs[i].reshaped({});
    }
    return evaluate_fully(node.op(), inputs);
  }

  std::unordered_map<size_t, Function> functions_;  // by the value's id
  std::vector<Node> order_;
};

}  // namespace

bool tabulate(Graph& graph) { return Tabulator().run(graph); }

}  // namespace whimbrel
