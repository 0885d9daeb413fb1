// Follows the batch axis through a graph. Shapes alone prove nothing, since a Softmax over that
// axis keeps them. So each operator must be known to work along other axes only, and any that is
// not listed here ends the proof.

#include "runtime/batching.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <variant>

#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

using Axis = std::optional<size_t>;

// These treat the first axis of their first input as a batch.
constexpr auto layers =
    std::to_array<std::string_view>({"Conv", "ConvTranspose", "IntegerConv", "Pool", "BatchNorm"});
// These work along the axes in their attribute `axis` or `axes`, and have no other use for any.
constexpr auto along_axes =
    std::to_array<std::string_view>({"Softmax", "Reduce", "ArgExtreme", "Concat", "Split", "Slice",
                                     "Gather", "Interpolate", "Quantize", "Dequantize"});

bool lists_axis(const Op& op, size_t axis, size_t rank) {
  const auto is_it = [&](int64_t listed) {
    return (listed < 0 ? listed + rank : static_cast<size_t>(listed)) == axis;
  };
  for (const Field& field : op.fields()) {
    if (field.name == "axis") return is_it(std::get<int64_t>(field.content));
    if (field.name != "axes") continue;
    const auto& axes = std::get<std::vector<int64_t>>(field.content);
    return axes.empty() || std::ranges::any_of(axes, is_it);
  }
  return true;
}

class Proof {
 public:
  Proof(const Graph& graph, const Dim& batch)
      : batch_(batch), symbol_(to_string(batch)), roles_(graph.value_id_limit(), Role::constant) {}

  // Whether the value has the batch on one axis, and no other extent that could depend on it.
  bool admit(Value value) {
    roles_[value.id()] = Role::batched;
    const Shape& shape = value.shape();
    return value.type().is_tensor() && value.dtype() != DType::string &&
           std::ranges::count(shape, batch_) == 1 &&
           std::ranges::count_if(shape, [&](const Dim& dim) { return may_vary(dim); }) == 1;
  }

  bool follow(Node node) {
    const Traits& traits = node.op().traits();
    if (traits.reads_only_shapes) {
      const auto& elements = node.output().descriptor().elements;
      const auto varies = [&](const Dim& dim) { return may_vary(dim); };
      if (!elements || std::ranges::any_of(*elements, varies))
        roles_[node.output().id()] = Role::size;
      return true;
    }
    bool is_constant = true;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Role role = role_of(node.input(i));
      // The size of the batch may shape a result, but must not enter it.
      const bool shapes_only = i == 1 && (traits.view || node.op().is<Expand>());
      if (role == Role::size && !shapes_only) return false;
      if (role == Role::batched && traits.shape_inputs.contains(i)) return false;
      is_constant = is_constant && role == Role::constant;
    }
    if (is_constant) return node.op().name() != "Random";
    const auto admitted = [&](Value output) { return admit(output); };
    return std::ranges::all_of(node.outputs(), admitted) && keeps_rows_apart(node);
  }

  Axis axis_of(Value value) const {
    if (role_of(value) != Role::batched) return std::nullopt;
    return std::ranges::find(value.shape(), batch_) - value.shape().begin();
  }

 private:
  enum class Role : uint8_t {
    constant,  // the same for any batch
    size,      // follows from the size of the batch
    batched,
  };

  Role role_of(Value value) const { return value ? roles_[value.id()] : Role::constant; }

  bool may_vary(const Dim& dim) const {
    return dim.is_unknown() ||
           (!dim.is_constant() && std::ranges::count(dim.symbols(), symbol_) > 0);
  }

  // Whether the input, aligned with the output's last axes, meets its batch axis with its own or
  // with an extent of 1.
  bool broadcasts(Value input, Value output) const {
    if (!input) return true;
    const size_t from_end = output.shape().rank() - *axis_of(output);
    const Shape& shape = input.shape();
    if (const Axis own = axis_of(input)) return shape.rank() - *own == from_end;
    return shape.is_ranked() && (shape.rank() < from_end || shape[shape.rank() - from_end] == 1);
  }

  bool keeps_rows_apart(Node node) const {
    const Op& op = node.op();
    const Value in = node.input(0);
    const Value out = node.output();
    const size_t out_axis = *axis_of(out);
    const size_t from_end = out.shape().rank() - out_axis;
    const auto is_batched = [&](Value value) { return axis_of(value).has_value(); };
    const auto fits = [&](Value input) { return broadcasts(input, out); };
    const bool all_broadcast = std::ranges::all_of(node.inputs(), fits);
    const bool only_first = is_batched(in) && std::ranges::count_if(node.inputs(), is_batched) == 1;

    if (op.is_elementwise() || op.is<Requantize>() || op.is<QuantizedAdd>()) return all_broadcast;
    if (op.is<Expand>()) return fits(in);
    if (op.is<Attention>()) return from_end > 2 && all_broadcast;
    if (op.is<MatMul>() || op.is<IntegerMatMul>()) {
      if (in.shape().rank() < 2 || node.input(1).shape().rank() < 2) return false;
      if (from_end > 2) return all_broadcast;
      // The batch is the rows, which the right side does not meet.
      return from_end == 2 && only_first && fits(in) &&
             std::ranges::all_of(node.inputs().subspan(2), fits);
    }
    if (op.is<Concat>() && !std::ranges::all_of(node.inputs(), is_batched)) return false;
    if (op.is<Gather>() && !is_batched(in)) return true;
    if (!only_first && !op.is<Concat>()) return false;

    const size_t axis = *axis_of(in);
    const size_t rank = in.shape().rank();
    if (op.traits().view) return in.shape().product(0, axis) == out.shape().product(0, out_axis);
    if (op.is<Transpose>() || op.is<Lookup>()) return true;
    if ((op.is<Quantize>() || op.is<Dequantize>()) && node.input(1).shape().product() == 1)
      return true;
    if (const auto* norm = op.as<LayerNorm>()) {
      return axis < (norm->axis < 0 ? norm->axis + rank : norm->axis) && all_broadcast;
    }
    if (op.is<Pad>()) {
      const Tensor& amounts = node.input(1).constant();
      return amounts && amounts.integer_at(static_cast<int64_t>(axis)) == 0;
    }
    if (std::ranges::count(layers, op.name()) > 0) return axis == 0 && out_axis == 0;
    return std::ranges::count(along_axes, op.name()) > 0 && !lists_axis(op, axis, rank);
  }

  Dim batch_;
  std::string symbol_;
  std::vector<Role> roles_;  // by value
};

}  // namespace

std::optional<BatchAxes> find_batch_axes(const Graph& graph) {
  if (graph.inputs().empty() || graph.inputs()[0].shape().rank() == 0) return std::nullopt;
  const Dim batch = graph.inputs()[0].shape()[0];
  if (!batch.is_symbol()) return std::nullopt;
  Proof proof(graph, batch);
  for (const Value input : graph.inputs()) {
    if (!proof.admit(input) || proof.axis_of(input) != 0) return std::nullopt;
  }
  for (const Node node : graph.nodes()) {
    if (node.op().is_dynamic() || !node.op().subgraphs().empty() || !proof.follow(node)) {
      return std::nullopt;
    }
  }
  BatchAxes axes;
  for (const GraphOutput& output : graph.outputs()) {
    const Axis axis = proof.axis_of(output.value);
    if (!axis) return std::nullopt;
    axes.push_back(*axis);
  }
  return axes;
}

}  // namespace whimbrel
