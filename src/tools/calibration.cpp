#include "tools/calibration.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "passes/rewrites.h"
#include "tools/layers.h"
#include "whimbrel/ops/activation.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel::tools {
namespace {

// Sums of this many products of bytes leave an i32 room for the bias.
constexpr int64_t deepest = 32768;

int64_t channels_of(Node layer) {
  const Extents& shape = layer.input(1).constant().shape();
  const auto* conv = layer.op().as<Conv>();
  return conv != nullptr ? conv->groups * shape[1] : shape[shape.size() - 2];
}

std::string obstacle_of(Node layer) {
  const Tensor& weights = layer.input(1).constant();
  const bool is_conv = layer.op().is<Conv>();
  if (weights.dtype() != DType::f32) return "it computes in " + to_string(weights.dtype());
  if (weights.size() == 0) return "it has no weights";
  if (!is_conv && weights.rank() > 2) return "its weights are a batch of matrices";
  if (layer.input(2) && !layer.input(2).constant()) return "its bias is not constant";
  if ((is_conv ? weights.shape().product(1) : weights.shape()[0]) > deepest)
    return "its sums are too long for 32 bits";
  return {};
}

std::vector<double> bias_of(Node layer, int64_t filters) {
  Value bias = layer.input(2);
  if (const Node sum = result_with_bias(layer).producer(); sum != layer)
    bias = sum.input(sum.input(0) == layer.output() ? 1 : 0);
  std::vector<double> list(filters);
  for (int64_t i = 0; bias && i < filters; ++i) list[i] = bias.constant().number_at(i);
  return list;
}

// Rows can have ranges of their own only if each sum reads one row alone.
bool has_form(Node layer, Form form) {
  const auto* conv = layer.op().as<Conv>();
  if (conv == nullptr) return form == Form::by_row;
  return form == Form::fixed ||
         (conv->groups == 1 && layer.input(1).constant().shape().product(2) == 1 &&
          std::ranges::count(conv->pads, 0) == std::ssize(conv->pads));
}

Grid choose_grid(Form form, Node first, const Statistics& data, std::span<const Weights> readers) {
  if (form == Form::by_row) return choose_dynamic_grid(data, readers);
  const std::optional<Grid> exact = readers.size() == 1 ? exact_grid(data) : std::nullopt;
  // Padding that comes before the rounding has to be known.
  if (exact && (exact->can_pad() || first.op().as<Conv>()->padding == Padding::as_given))
    return *exact;
  const Clip* clip = produced_by<Clip>(first.input(0));
  return choose_fixed_grid(data, readers,
                           clip != nullptr && clip->high > 0 ? clip->high : INFINITY);
}

void add_form(Form form, std::vector<Layer> readers, const Statistics& data,
              std::vector<CalibratedLayer>& list) {
  std::erase_if(readers, [&](const Layer& layer) { return !has_form(layer.node, form); });
  if (readers.empty()) return;
  std::vector<Weights> weights;
  weights.reserve(readers.size());
  for (const Layer& layer : readers) weights.emplace_back(layer.node);
  const auto grid = std::make_shared<const Grid>(choose_grid(form, readers[0].node, data, weights));
  for (size_t i = 0; i < readers.size(); ++i) {
    const std::vector<double> bias = bias_of(readers[i].node, weights[i].filters());
    CalibratedLayer& layer = list[readers[i].index];
    IntegerForm& integers = form == Form::fixed ? layer.fixed : layer.by_row;
    const bool may_shift = grid->is_tight() && weights[i].inputs() == data.channels();
    integers = {grid, round_to_bytes(weights[i], bias, data, *grid, may_shift)};
    if (!layer.bf16.numbers) layer.bf16 = round_to_bf16(weights[i], bias, data, *grid);
  }
}

void calibrate_readers(const std::vector<Layer>& readers, const Statistics& data,
                       std::vector<CalibratedLayer>& list) {
  const auto is_finite = [](const Layer& layer) {
    const Weights weights(layer.node);
    return weights.is_finite() &&
           std::ranges::all_of(bias_of(layer.node, weights.filters()),
                               [](double number) { return std::isfinite(number); });
  };
  const bool are_finite = data.is_finite() && std::ranges::all_of(readers, is_finite);
  if (data.is_empty() || !are_finite) {
    for (const Layer& layer : readers)
      list[layer.index].obstacle = are_finite ? "no sample ran it" : "its numbers are not finite";
    return;
  }
  for (const Form form : {Form::fixed, Form::by_row}) add_form(form, readers, data, list);
}

}  // namespace

std::vector<CalibratedLayer> widened(std::vector<CalibratedLayer> layers, double factor) {
  std::map<std::shared_ptr<const Grid>, std::shared_ptr<Grid>> grids;
  for (CalibratedLayer& layer : layers) {
    if (!layer.fixed.grid) continue;
    const double own = std::min(factor, layer.fixed.grid->most_widening);
    std::shared_ptr<Grid>& grid = grids[layer.fixed.grid];
    if (!grid) {
      grid = std::make_shared<Grid>(*layer.fixed.grid);
      for (float& step : grid->steps) step = static_cast<float>(step * own);
      grid->most_widening /= own;
    }
    layer.fixed.grid = grid;
    for (double& scale : layer.fixed.weights.scales) scale *= own;
  }
  return layers;
}

Value result_with_bias(Node layer) {
  const Node next = layer.output().sole_consumer();
  if (!layer.op().is<MatMul>() || !next || !next.op().is<Add>()) return layer.output();
  const Tensor& other = next.input(next.input(0) == layer.output() ? 1 : 0).constant();
  const int64_t filters = layer.input(1).constant().shape().back();
  const bool is_bias = other && other.rank() > 0 && other.size() == filters &&
                       other.shape().back() == filters &&
                       other.rank() <= layer.output().shape().rank();
  return is_bias ? next.output() : layer.output();
}

Calibration::Calibration(const Graph& graph) : graph_(graph) {
  watched_ = edit_layers(graph, [&](Graph& copy, std::span<const Layer> layers) {
    std::map<std::tuple<size_t, size_t, bool>, std::pair<size_t, Value>> first_readers;
    for (const auto& [node, index, name] : layers) {
      data_.resize(std::max(data_.size(), index + 1));
      if (!obstacle_of(node).empty()) continue;
      const Value input = node.input(0);
      const size_t axis = channel_axis_of(node, input);
      const bool may_be_clipped = has_form(node, Form::fixed);
      auto& [first, watched] = first_readers[{input.id(), axis, may_be_clipped}];
      if (!watched) {
        first = index;
        data_[first] = std::make_shared<Statistics>(channels_of(node), may_be_clipped);
        Builder builder(copy);
        watched =
            watch(builder, input, axis, index,
                  [data = data_[first]](auto rows, int64_t /*channels*/) { data->add(rows); });
      }
      data_[index] = data_[first];
      copy.connect({node, 0}, watched);
    }
  });
}

void Calibration::end_early_samples() {
  for (const auto& data : std::set(data_.begin(), data_.end())) {
    if (data) data->end_early_samples();
  }
}

std::vector<CalibratedLayer> Calibration::finish() const {
  std::vector<CalibratedLayer> list(data_.size());
  edit_layers(graph_, [&](Graph& /*copy*/, std::span<const Layer> layers) {
    std::map<const Statistics*, std::vector<Layer>> readers;
    for (const Layer& layer : layers) {
      list[layer.index] = {.name = layer.name,
                           .op = std::string(layer.node.op().name()),
                           .obstacle = obstacle_of(layer.node)};
      if (data_[layer.index]) readers[data_[layer.index].get()].push_back(layer);
    }
    for (const auto& [data, group] : readers) calibrate_readers(group, *data, list);
  });
  return list;
}

}  // namespace whimbrel::tools
