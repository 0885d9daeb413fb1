#include "whimbrel/quantizer.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/check.h"
#include "tools/layers.h"
#include "tools/search.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel {
namespace tools {
namespace {

size_t constant_bytes(const Graph& graph) {
  std::set<std::pair<const Buffer*, size_t>> seen;
  size_t bytes = 0;
  for_each_node(graph, [&](Node node) {
    for (const Value input : node.inputs()) {
      const Tensor constant = input ? input.constant() : Tensor();
      if (constant && seen.emplace(constant.buffer().get(), constant.offset()).second)
        bytes += constant.byte_size();
    }
  });
  return bytes;
}

void require_floats(const Graph& graph) {
  for_each_node(graph, [&](Node node) {
    require(!node.op().is<IntegerConv>() && !node.op().is<IntegerMatMul>(),
            "{}: the model is quantised already, as {} shows: start from its float form",
            graph.source(), node);
  });
}

std::vector<CalibratedLayer> calibrate(const Graph& graph, std::span<const Sample> samples,
                                       const QuantizeOptions& options) {
  Calibration calibration(graph);
  Runner runner(calibration.watched(), options.engine);
  Stage stage(options.progress, "calibrating", samples.size());
  for (size_t i = 0; i < samples.size(); ++i, stage.advance()) {
    if (i == samples.size() / 2) calibration.end_early_samples();
    runner.context().run(runner.inputs_for(samples[i].read()));
  }
  return calibration.finish();
}

using Build = std::function<Graph(std::span<const CalibratedLayer>, const Mix&)>;

// A classifier hardly minds clipping, while a detector lives on its rarest large numbers. Other
// inputs may reach further still than those held apart, so the widest ranges that cost little win.
std::vector<CalibratedLayer> with_headroom(const std::vector<CalibratedLayer>& layers,
                                           const Build& build, Trial& trial,
                                           const QuantizeOptions& options) {
  constexpr std::array factors{1.0, 1.5, 2.25, 3.4};
  constexpr double little_more = 1.5;
  constexpr size_t samples = 48;
  Mix mix;
  for (const CalibratedLayer& layer : layers)
    mix.push_back(layer.fixed.grid && layer.fixed.grid->most_widening > 1.01 ? Form::fixed
                                                                             : Form::f32);
  if (std::ranges::count(mix, Form::fixed) == 0) return layers;
  Stage stage(options.progress, "choosing ranges", factors.size());
  double least = INFINITY;
  double chosen = 1;
  for (const double factor : factors) {
    Runner candidate(build(widened(layers, factor), mix), options.engine);
    const double drift = trial.drift(candidate, samples);
    least = std::min(least, drift);
    if (drift < little_more * least) chosen = factor;
    stage.advance();
  }
  return widened(layers, chosen);
}

std::string reason_for(const CalibratedLayer& layer, const Costs& costs,
                       const QuantizeOptions& options) {
  if (!layer.obstacle.empty()) return layer.obstacle;
  if (std::ranges::count(options.precisions, Precision::int8) == 0) return "int8 was not asked for";
  if (costs[Form::f32].seconds == 0) return "it took no time of its own on the timed sample";
  const std::vector<Form> forms = costs.worthwhile();
  const auto integer = std::ranges::find_if(forms, is_int8);
  const double float_seconds = costs[integer[-1]].seconds;
  if (integer == forms.end()) {
    return fmt::format("int8 is not clearly faster: {:.1f} us against {:.1f} us",
                       1e6 * std::min(costs[Form::by_row].seconds, costs[Form::fixed].seconds),
                       1e6 * float_seconds);
  }
  const auto& [seconds, drift] = costs[*integer];
  if (drift == 0) return "int8 is not clearly faster beside float layers";
  return fmt::format("sensitive: int8 would save {:.1f} us, but alone moves the outputs by {:.2g}%",
                     1e6 * (float_seconds - seconds), 100 * std::sqrt(drift));
}

// The nodes that are no layers. Transforms, and nodes that only move numbers, go without saying.
void list_the_rest(const Graph& graph, QuantizeReport& report) {
  const std::map<std::string_view, std::string_view> reasons{
      {"Attention", "both of its products are of data"},
      {"Conv", "its weights are not constant, or its data's rank is unknown"},
      {"ConvTranspose", "it has no integer form"},
      {"MatMul", "its right side is no constant matrix, or its data's rank is unknown"},
      {"Recurrence", "it would carry its rounding errors from step to step"}};
  std::vector<Value> biases;
  for_each_node(graph, [&](Node node) {
    const std::string op(node.op().name());
    if (is_layer(node)) {
      biases.push_back(result_with_bias(node));
    } else if (const auto reason = reasons.find(op); reason != reasons.end()) {
      report.layers.push_back({node.name(), op, Precision::f32, std::string(reason->second)});
    } else if (!node.outputs().empty() && is_float(node.output().dtype()) &&
               std::ranges::count(biases, node.output()) == 0 &&
               !node.op().traits().moved_inputs.contains(0) && node.op().subgraphs().empty() &&
               op.find('.') == op.npos) {
      ++report.float_operators[op];
    }
  });
}

}  // namespace
}  // namespace tools

Quantized quantize(const Graph& graph, const Samples& samples, const QuantizeOptions& options) {
  using namespace tools;
  require(options.engine.precision == "f32",
          "the quantiser chooses each layer's precision, so it cannot be {} for all",
          options.engine.precision);
  const Graph base = simplified(graph);
  require_floats(base);
  Quantized result;
  QuantizeReport& report = result.report;
  Trial trial(graph, samples, options, report);
  const Build build = [&](std::span<const CalibratedLayer> layers, const Mix& mix) {
    return without_kept_results(with_mix(base, layers, mix), graph.outputs().size());
  };
  const std::vector<CalibratedLayer> layers =
      with_headroom(calibrate(base, trial.calibration(), options), build, trial, options);
  Finding finding =
      search(layers, [&](const Mix& mix) { return build(layers, mix); }, trial, options);

  Graph chosen = build(layers, finding.mix);
  report.refusal = layers.empty() ? "the model has no convolution or product with constant weights"
                                  : std::move(finding.refusal);
  report.outputs = std::move(finding.outputs);
  report.float_bytes = constant_bytes(graph);
  report.bytes = constant_bytes(chosen);
  report.float_seconds = finding.float_seconds;
  report.seconds = finding.seconds;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Form form = finding.mix[i];
    report.layers.push_back(
        {layers[i].name, layers[i].op, precision_of(form),
         is_int8(form) ? "" : reason_for(layers[i], finding.costs[i], options)});
  }
  list_the_rest(base, report);
  if (report.refusal.empty()) result.graph = std::move(chosen);
  return result;
}

}  // namespace whimbrel
