// An integer layer gives floats, so whatever lies between layers stays as it is. Only where the
// next layers are all integer too, and nothing but clamps, maxima and joins lie on the way, does it
// give their bytes directly.

#include "tools/mix.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/strides.h"
#include "ops/quantization/integer_forms.h"
#include "tools/layers.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tools {
namespace {

// The bytes that are wanted of a value.
struct Demand {
  std::span<const float> steps;
  int64_t zero_point = 0;
  size_t axis = 0;
  int64_t least = 0;  // the lowest byte, where a ReLU has been passed
};

class Mixer {
 public:
  Mixer(Graph& graph, std::span<const Layer> own, std::span<const CalibratedLayer> layers,
        const Mix& mix)
      : graph_(graph), own_(own), layers_(layers), mix_(mix) {
    for (const Layer& layer : own) {
      if (mix[layer.index] == Precision::int8) integer_[layer.node.id()] = &layer;
    }
  }

  // New nodes read old values until the end, so that the way back from a layer can be followed.
  void run() {
    std::vector<std::pair<Value, Value>> results;
    for (const Layer& layer : own_) {
      if (mix_[layer.index] == Precision::int8) mark_way_to(layer);
    }
    for (const Layer& layer : own_) {
      Builder builder(graph_, layer.name);
      const Node node = layer.node;
      if (mix_[layer.index] != Precision::int8) {
        const bool is_bf16 = mix_[layer.index] == Precision::bf16;
        const Op op = is_bf16 ? node.op().with("allows_bf16", true) : node.op();
        results.emplace_back(node.output(),
                             builder.add(op, {node.inputs().begin(), node.inputs().end()}));
      } else if (node.op().is<Conv>()) {
        results.emplace_back(node.output(), conv_as_floats(builder, layer));
      } else {
        results.emplace_back(result_with_bias(node), dynamic_product(builder, layer));
      }
    }
    for (const auto& [old, result] : results) graph_.replace(old, result);
  }

 private:
  const IntegerLayer& form_of(const Layer& layer) const {
    return layers_[layer.index].integer.value();
  }

  // Before any node is added: the values that only the integer layers of one grid read.
  void mark_way_to(const Layer& layer) {
    const Value data = layer.node.input(0);
    const auto is_alike = [&](const Use& use) {
      const auto found = integer_.find(use.node.id());
      return found != integer_.end() && use.input == 0 &&
             form_of(*found->second).grid == form_of(layer).grid;
    };
    if (data.is_graph_output() || !std::ranges::all_of(data.uses(), is_alike)) return;
    for (std::vector<Value> pending{data}; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      const Node producer = value.producer();
      if (!is_only_for_bytes_.insert(value.id()).second || !producer || is_layer(producer))
        continue;
      if (!producer.op().is<Relu>() && !producer.op().is<Clip>() && !producer.op().is<Pool>() &&
          !producer.op().is<Concat>()) {
        continue;
      }
      for (const Value input : producer.inputs()) {
        if (input.sole_consumer()) pending.push_back(input);
      }
    }
  }

  static Value by_channel(Builder& builder, const std::vector<double>& numbers, Value like,
                          size_t axis) {
    Extents shape = Extents::filled(like.shape().rank() - axis, 1);
    shape[0] = std::ssize(numbers);
    return builder.constant(Tensor::of<float>(shape, {numbers.begin(), numbers.end()}));
  }

  Value sums_of(Builder& builder, const Layer& layer) {
    const IntegerLayer& form = form_of(layer);
    const Node node = layer.node;
    Value& data = converted_[form.grid.get()];
    if (!data) {
      data =
          bytes_of(builder, node.input(0),
                   {form.grid->steps, form.grid->zero_point, channel_axis_of(node, node.input(0))});
    }
    std::vector<int32_t> bias(form.bias.size());
    for (size_t i = 0; i < bias.size(); ++i) bias[i] = std::lround(form.bias[i] / form.scales[i]);
    return builder.add(IntegerConv::like(*node.op().as<Conv>()),
                       {data, builder.constant(form.weights), builder.constant(Tensor::of(bias)),
                        builder.scalar(static_cast<double>(form.grid->zero_point), DType::u8)});
  }

  Value conv_as_floats(Builder& builder, const Layer& layer) {
    const Value sums = sums_of(builder, layer);
    const size_t axis = channel_axis_of(layer.node, sums);
    return builder.add(Mul{}, {builder.add(Cast{DType::f32}, {sums}),
                               by_channel(builder, form_of(layer).scales, sums, axis)});
  }

  Value conv_as_bytes(const Layer& layer, const Demand& demand) {
    Builder builder(graph_, layer.name);
    const Value sums = sums_of(builder, layer);
    std::vector<double> scales = form_of(layer).scales;
    for (size_t c = 0; c < scales.size(); ++c) scales[c] /= demand.steps[c];
    return builder.add(Requantize{DType::u8, demand.zero_point, demand.least},
                       {sums, by_channel(builder, scales, sums, demand.axis)});
  }

  // The demand on the input of a clamp, if the bytes' own range does the rest of its work.
  static std::optional<Demand> through_clamp(Node node, Demand demand) {
    if (!node.op().is<Relu>() && !node.op().is<Clip>()) return std::nullopt;
    const Clip clip = node.op().is<Relu>() ? Clip{.low = 0} : *node.op().as<Clip>();
    const double top =
        static_cast<double>(255 - demand.zero_point) * std::ranges::max(demand.steps);
    if (clip.low != 0 || top > clip.high * (1 + 1e-6)) return std::nullopt;
    demand.least = demand.zero_point;
    return demand;
  }

  // Gives no value unless an integer layer makes the bytes.
  Value direct_bytes(Value value, const Demand& demand) {
    const Node node = value.producer();
    if (!node || !is_only_for_bytes_.contains(value.id())) return {};
    if (const auto found = integer_.find(node.id()); found != integer_.end()) {
      const bool fits = node.op().is<Conv>() && channel_axis_of(node, value) == demand.axis;
      return fits ? conv_as_bytes(*found->second, demand) : Value();
    }
    if (const std::optional<Demand> inner = through_clamp(node, demand))
      return direct_bytes(node.input(0), *inner);
    const auto* pool = node.op().as<Pool>();
    if (pool != nullptr && pool->pooling == Pooling::max &&
        (pool->layout == Layout::channels_first) == (demand.axis == 1)) {
      const Value bytes = direct_bytes(node.input(0), demand);
      return bytes ? Builder(graph_, node).add(*pool, {bytes}) : bytes;
    }
    return node.op().is<Concat>() ? joined_bytes(node, demand) : Value();
  }

  Value joined_bytes(Node node, const Demand& demand) {
    if (resolve_axis(node.op().as<Concat>()->axis, node.output().shape().rank()) != demand.axis)
      return {};
    std::vector<Value> parts;
    size_t first = 0;
    for (const Value input : node.inputs()) {
      if (!input.shape().is_ranked() || !input.shape()[demand.axis].is_constant()) return {};
      Demand part = demand;
      part.steps = demand.steps.subspan(first, input.shape()[demand.axis].value());
      first += part.steps.size();
      if (part.steps.empty() || !parts.emplace_back(direct_bytes(input, part))) return {};
    }
    return Builder(graph_, node).add(node.op(), parts);
  }

  Value bytes_of(Builder& builder, Value value, const Demand& demand) {
    if (const Value bytes = direct_bytes(value, demand)) return bytes;
    std::vector<double> inverses(demand.steps.begin(), demand.steps.end());
    for (double& inverse : inverses) inverse = 1 / inverse;
    const Expression steps = round(Expression::input(0) * Expression::input(1));
    const auto zero_point = static_cast<double>(demand.zero_point);
    return builder.add(Formula{cast(zero_point == 0 ? steps : steps + zero_point, DType::u8)},
                       {value, by_channel(builder, inverses, value, demand.axis)});
  }

  Value dynamic_product(Builder& builder, const Layer& layer) {
    const IntegerLayer& form = form_of(layer);
    Value& data = converted_[form.grid.get()];
    if (!data) {
      std::vector<float> inverses = form.grid->steps;
      for (float& inverse : inverses) inverse = 1 / inverse;
      const Value offsets = builder.constant(Tensor::of(form.grid->offsets));
      data = builder.add(Mul{}, {builder.add(Sub{}, {layer.node.input(0), offsets}),
                                 builder.constant(Tensor::of(inverses))});
    }
    const QuantizedValue weights{builder.constant(form.weights),
                                 Quantization{.scales = form.scales, .axis = 1}};
    return add_weight_quantized(builder, MatMul{}, data, weights,
                                add_list(builder, form.bias, DType::f32));
  }

  Graph& graph_;
  std::span<const Layer> own_;
  std::span<const CalibratedLayer> layers_;
  const Mix& mix_;
  std::map<size_t, const Layer*> integer_;  // by the node's id
  std::set<size_t> is_only_for_bytes_;      // the ids of values
  std::map<const Grid*, Value> converted_;
};

}  // namespace

Graph with_mix(const Graph& graph, std::span<const CalibratedLayer> layers, const Mix& mix) {
  return edit_layers(
      graph, [&](Graph& copy, std::span<const Layer> own) { Mixer(copy, own, layers, mix).run(); });
}

}  // namespace whimbrel::tools
