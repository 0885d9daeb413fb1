// An integer layer gives floats, so whatever lies between layers stays as it is. Only where the
// next layers all have fixed ranges too, and nothing but clamps, maxima and joins lie on the way,
// does it give their bytes directly.

#include "tools/mix.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "core/strides.h"
#include "ops/quantization/integer_forms.h"
#include "ops/shape/transpose.h"
#include "tools/layers.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tools {
namespace {

using Strides = std::vector<int64_t>;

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
      if (mix[layer.index] == Form::fixed) fixed_[layer.node.id()] = &layer;
    }
  }

  // New nodes read old values until the end, so that the way back from a layer can be followed.
  void run() {
    std::vector<std::pair<Value, Value>> results;
    for (const Layer& layer : own_) {
      if (fixed_.contains(layer.node.id())) mark_way_to(layer);
    }
    for (const Layer& layer : own_) {
      Builder builder(graph_, layer.name);
      const Node node = layer.node;
      if (mix_[layer.index] == Form::f32) {
        results.emplace_back(node.output(),
                             builder.add(node.op(), {node.inputs().begin(), node.inputs().end()}));
      } else if (mix_[layer.index] == Form::bf16) {
        results.emplace_back(result_with_bias(node), in_bf16(builder, layer));
      } else if (mix_[layer.index] == Form::by_row) {
        results.emplace_back(result_with_bias(node), product_by_row(builder, layer));
      } else {
        results.emplace_back(node.output(), conv_as_floats(builder, layer));
      }
    }
    for (const auto& [old, result] : results) graph_.replace(old, result);
  }

 private:
  const Grid& grid_of(const Layer& layer) const { return *layers_[layer.index].fixed.grid; }
  const RoundedWeights& form_of(const Layer& layer) const {
    return layers_[layer.index].fixed.weights;
  }

  Value in_bf16(Builder& builder, const Layer& layer) const {
    const RoundedWeights& form = layers_[layer.index].bf16;
    const Op op = layer.node.op().with("allows_bf16", true);
    const Value data = layer.node.input(0);
    const Value weights = builder.add(Cast{DType::f32}, {builder.constant(form.numbers)});
    const Value bias = builder.constant(Tensor::of<float>({form.bias.begin(), form.bias.end()}));
    if (op.is<Conv>()) return builder.add(op, {data, weights, bias});
    return builder.add(Add{}, {builder.add(op, {data, weights}), bias});
  }

  // Before any node is added: the values that only the integer layers of one grid read.
  void mark_way_to(const Layer& layer) {
    const Value data = layer.node.input(0);
    const auto is_alike = [&](const Use& use) {
      const auto found = fixed_.find(use.node.id());
      return found != fixed_.end() && use.input == 0 && &grid_of(*found->second) == &grid_of(layer);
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
    const RoundedWeights& form = form_of(layer);
    const Grid& grid = grid_of(layer);
    IntegerConv conv = IntegerConv::like(*layer.node.op().as<Conv>());
    const std::vector<int64_t> pads =
        grid.can_pad() ? std::vector<int64_t>() : std::exchange(conv.pads, {});
    Value& data = converted_[{&grid, {}}];
    if (!data) {
      const size_t axis = channel_axis_of(layer.node, layer.node.input(0));
      data = bytes_of(builder, padded(builder, layer.node.input(0), pads, axis), grid, axis);
    }
    std::vector<int32_t> bias(form.bias.size());
    for (size_t i = 0; i < bias.size(); ++i) bias[i] = std::lround(form.bias[i] / form.scales[i]);
    return builder.add(conv,
                       {data, builder.constant(form.numbers), builder.constant(Tensor::of(bias)),
                        builder.scalar(static_cast<double>(grid.zero_point), DType::u8),
                        add_list(builder, form.zero_points, DType::i8)});
  }

  static Value padded(Builder& builder, Value data, std::span<const int64_t> pads,
                      size_t channel_axis) {
    if (std::ranges::count(pads, 0) == std::ssize(pads)) return data;
    const size_t rank = data.shape().rank();
    std::vector<int64_t> amounts(2 * rank);
    for (size_t i = 0; i < pads.size(); ++i)
      amounts[i / (rank - 2) * rank + i % (rank - 2) + (channel_axis == 1 ? 2 : 1)] = pads[i];
    return builder.add(Pad{}, {data, builder.integers(amounts)});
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
    if (const auto found = fixed_.find(node.id()); found != fixed_.end()) {
      const bool fits = channel_axis_of(node, value) == demand.axis;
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

  Value bytes_of(Builder& builder, Value value, const Grid& grid, size_t axis) {
    if (grid.offsets.empty()) {
      if (const Value bytes = direct_bytes(value, {grid.steps, grid.zero_point, axis}))
        return bytes;
    }
    // The cast saturates and truncates. With a half more it rounds, and all is one multiply-add.
    std::vector<double> inverses(grid.steps.size());
    std::vector<double> addends(inverses.size(), static_cast<double>(grid.zero_point) + 0.5);
    for (size_t c = 0; c < inverses.size(); ++c) inverses[c] = 1.0 / grid.steps[c];
    for (size_t c = 0; c < grid.offsets.size(); ++c) addends[c] -= grid.offsets[c] * inverses[c];
    const auto in = Expression::input;
    return builder.add(Formula{cast(in(0) * in(1) + in(2), DType::u8)},
                       {value, by_channel(builder, inverses, value, axis),
                        by_channel(builder, addends, value, axis)});
  }

  // The pixels that a 1x1 convolution reads.
  static Value strided(Builder& builder, Value data, const Conv& conv) {
    if (std::ranges::count(conv.strides, 1) == std::ssize(conv.strides)) return data;
    const std::vector<int64_t> single(conv.strides.size(), 1);
    return builder.add(Pool{.kernel = single, .strides = conv.strides, .layout = conv.layout},
                       {data});
  }

  Value product_by_row(Builder& builder, const Layer& layer) {
    const auto& [grid, form] = layers_[layer.index].by_row;
    const auto* conv = layer.node.op().as<Conv>();
    const Value input = layer.node.input(0);
    const size_t axis = channel_axis_of(layer.node, input);
    Value& data = converted_[{grid.get(), conv != nullptr ? conv->strides : Strides()}];
    if (!data) {
      data = with_channels_last(builder, conv != nullptr ? strided(builder, input, *conv) : input,
                                axis);
      if (std::ranges::count(grid->offsets, 0) < std::ssize(grid->offsets))
        data = builder.add(Sub{}, {data, builder.constant(Tensor::of(grid->offsets))});
      std::vector<float> inverses = grid->steps;
      for (float& inverse : inverses) inverse = 1 / inverse;
      data = builder.add(Mul{}, {data, builder.constant(Tensor::of(inverses))});
    }
    Tensor matrix = form.numbers;
    if (conv != nullptr)
      matrix = transposed(matrix.reshaped({matrix.shape()[0], matrix.shape()[1]}), of_matrices(2));
    const QuantizedValue weights{
        builder.constant(matrix),
        Quantization{.scales = form.scales, .zero_points = form.zero_points, .axis = 1}};
    const Value rows = add_weight_quantized(builder, MatMul{}, data, weights,
                                            add_list(builder, form.bias, DType::f32));
    return conv != nullptr ? with_channels_at(builder, rows, axis) : rows;
  }

  Graph& graph_;
  std::span<const Layer> own_;
  std::span<const CalibratedLayer> layers_;
  const Mix& mix_;
  std::map<size_t, const Layer*> fixed_;  // by the node's id
  std::set<size_t> is_only_for_bytes_;    // the ids of values
  std::map<std::pair<const Grid*, Strides>, Value> converted_;
};

}  // namespace

Graph with_mix(const Graph& graph, std::span<const CalibratedLayer> layers, const Mix& mix) {
  return edit_layers(
      graph, [&](Graph& copy, std::span<const Layer> own) { Mixer(copy, own, layers, mix).run(); });
}

}  // namespace whimbrel::tools
