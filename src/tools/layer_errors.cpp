// One model's layer may give floats and the other's integer sums, with the bias in them or not. So
// each channel of the second is first fitted to that of the first, with a scale and an offset.

#include "tools/layer_errors.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "passes/rewrites.h"
#include "tools/layers.h"
#include "tools/runner.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel::tools {
namespace {

struct Trace {
  std::vector<float> rows;
  int64_t channels = 0;
  std::set<std::string> before;  // the layers that it reads from

  // Keeps evenly spaced rows of each run, up to a limit.
  void record(std::span<const float> all, int64_t width) {
    constexpr size_t each_run = size_t{1} << 15;
    constexpr size_t most = size_t{1} << 19;
    channels = width;
    const size_t step = ((all.size() / each_run) | 1) * width;
    for (size_t first = 0; first < all.size() && rows.size() < most; first += step)
      rows.insert(rows.end(), all.begin() + first, all.begin() + first + width);
  }
};

using Traces = std::map<std::string, Trace>;

// Sums of rows that were quantised as they came mean nothing until each row has its scale again.
Value result_of(Node layer) {
  Value result = layer.output();
  if (produced_by<DynamicQuantize>(layer.input(0)) == nullptr) return result;
  for (Node next; (next = result.sole_consumer()) && (next.op().is<Cast>() || next.op().is<Mul>());)
    result = next.output();
  return result;
}

void note_order(const Graph& graph, std::span<const Layer> layers, Traces& traces) {
  std::vector<std::set<std::string>> nearest(graph.node_id_limit());
  for (const Node node : graph.nodes()) {
    std::set<std::string>& own = nearest[node.id()];
    for (const Value input : node.inputs()) {
      if (!input || !input.producer() || node.op().traits().reads_only_shapes) continue;
      own.insert(nearest[input.producer().id()].begin(), nearest[input.producer().id()].end());
    }
    const auto layer = std::ranges::find(layers, node, &Layer::node);
    if (layer != layers.end()) traces[layer->name].before = std::exchange(own, {layer->name});
  }
}

Traces trace(const Graph& model, const std::vector<Feed>& samples, const Options& options) {
  Traces traces;
  const auto add_watchers = [&](Graph& graph, std::span<const Layer> layers) {
    note_order(graph, layers, traces);
    for (const Layer& layer : layers) {
      const Value result = result_of(layer.node);
      const std::vector<Use> uses(result.uses().begin(), result.uses().end());
      Builder builder(graph);
      const Value watched = watch(builder, result, channel_axis_of(layer.node, result), layer.index,
                                  std::bind_front(&Trace::record, &traces[layer.name]));
      for (const Use& use : uses) graph.connect(use, watched);
      std::vector<GraphOutput> outputs(graph.outputs().begin(), graph.outputs().end());
      for (GraphOutput& output : outputs)
        output.value = output.value == result ? watched : output.value;
      graph.set_outputs(std::move(outputs));
    }
  };
  Runner runner(edit_layers(simplified(model), add_watchers), options);
  for (const Feed& sample : samples) runner.context().run(runner.inputs_for(sample));
  return traces;
}

// A few rows would fit whatever they held, so their channels share one scale and offset.
double error_after_fit(const Trace& expected, const Trace& actual) {
  constexpr size_t least_rows = 8;
  const size_t channels =
      expected.rows.size() >= least_rows * expected.channels ? expected.channels : 1;
  const double count = static_cast<double>(expected.rows.size()) / channels;
  double left = 0;
  double all = 0;
  for (size_t channel = 0; channel < channels; ++channel) {
    double a = 0, b = 0, aa = 0, ab = 0, bb = 0;
    for (size_t i = channel; i < expected.rows.size(); i += channels) {
      const double x = expected.rows[i] - expected.rows[channel];
      const double y = actual.rows[i] - actual.rows[channel];
      a += x, b += y, aa += x * x, ab += x * y, bb += y * y;
    }
    aa -= a * a / count, ab -= a * b / count, bb -= b * b / count;
    all += aa;
    left += ab > 0 ? aa - ab * ab / bb : aa;
  }
  return !std::isfinite(left) ? 1 : left > 0 ? std::sqrt(left / all) : 0;
}

}  // namespace

std::vector<LayerDifference> layer_errors(const Graph& first, const Graph& second,
                                          const std::vector<Feed>& samples,
                                          const CompareOptions& options) {
  const Traces expected = trace(first, samples, options.first);
  const Traces actual = trace(second, samples, options.second);
  std::map<std::string, double> errors;
  for (const auto& [name, own] : expected) {
    const auto other = actual.find(name);
    if (other != actual.end() && !own.rows.empty() && own.channels == other->second.channels &&
        own.rows.size() == other->second.rows.size()) {
      errors[name] = error_after_fit(own, other->second);
    }
  }
  std::vector<LayerDifference> list;
  for (const auto& [name, error] : errors) {
    double inherited = 0;
    for (const std::string& earlier : expected.at(name).before) {
      if (errors.contains(earlier)) inherited = std::max(inherited, errors.at(earlier));
    }
    list.push_back({name, error, error - inherited});
  }
  std::ranges::stable_sort(list, std::greater(), &LayerDifference::added);
  return list;
}

}  // namespace whimbrel::tools
