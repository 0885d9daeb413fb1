// Each layer is timed in each form. If the mix of the fastest ones fails, each layer's drift
// is measured, and a bisection finds the first mix of the ladder that is safe. A layer's time
// depends on its neighbours, so that mix then races some others, and the winner races the float
// model.

#include "tools/search.h"

#include <algorithm>
#include <list>

#include "core/check.h"

namespace whimbrel::tools {
namespace {

using enum Form;

// A gain below this share of the layers' float time could be noise.
constexpr double least_gain = 0.05;

double total(const NodeTimes& times) {
  double sum = 0;
  for (const auto& [name, seconds] : times) sum += seconds;
  return sum;
}

bool has_both_integer_forms(const CalibratedLayer& layer) {
  return layer.by_row.grid && layer.fixed.grid;
}

class Search {
 public:
  Search(std::span<const CalibratedLayer> layers, const std::function<Graph(const Mix&)>& build,
         Trial& trial, const QuantizeOptions& options)
      : layers_(layers),
        build_(build),
        trial_(trial),
        options_(options),
        sample_(trial.typical()),
        floats_(layers.size(), f32),
        costs_(layers.size()) {}

  Finding run() {
    time_layers();
    const Mix fastest = ladder(costs_)[0];
    std::vector<Mix> finalists;
    if (fastest != floats_) finalists.push_back(passes(fastest) ? fastest : climb());
    if (!finalists.empty() && finalists[0] == floats_)
      return refuse(fastest, "no mix that is faster than float keeps the tolerance");
    if (!finalists.empty()) finalists.push_back(without_losers(finalists[0]));
    for (const auto& [form, mix] : uniform_) {
      // Where the fastest mix had to give way, int8 throughout will not pass either.
      if (form == bf16 || finalists.empty() || finalists[0] == fastest) finalists.push_back(mix);
    }
    const std::optional<Mix> winner = race(finalists);
    if (winner) return confirm(*winner);
    if (fastest == floats_ || finalists[0] == fastest) {
      return refuse(finalists.empty() ? floats_ : finalists[0],
                    "no lower precision makes the model faster on this machine");
    }
    return refuse(finalists[0], "no mix that keeps the tolerance is clearly faster than float");
  }

 private:
  Runner runner(const Mix& mix) const { return {build_(mix), options_.engine}; }

  // A layer that lacks this integer form gets the other.
  Mix uniform(Form form) const {
    Mix mix = floats_;
    for (size_t i = 0; i < mix.size(); ++i) {
      const CalibratedLayer& layer = layers_[i];
      if (!layer.obstacle.empty()) continue;
      mix[i] = form == bf16 || has_both_integer_forms(layer) ? form
               : layer.fixed.grid                            ? fixed
                                                             : by_row;
    }
    return mix;
  }

  // A layer for which the back end has no bf16 kernel would only lose the digits of its weights.
  Mix where_possible(Form form) const {
    Mix mix = uniform(form);
    if (form != bf16) return mix;
    Runner model = runner(mix);
    const std::vector<Timing> parts = model.context().profile(model.inputs_for(sample_));
    for (size_t i = 0; i < mix.size(); ++i) {
      const auto is_own = [&](const Timing& part) {
        return part.placement.name == layers_[i].name && part.placement.kernel.ends_with("bf16");
      };
      if (std::ranges::none_of(parts, is_own)) mix[i] = f32;
    }
    return mix;
  }

  // A caller's table has one time for int8, and finding ranges takes some more.
  double given_cost(const CalibratedLayer& layer, Form form) const {
    const double factor = form == by_row && has_both_integer_forms(layer) ? 1.2 : 1;
    return factor * options_.cost(layer.name, precision_of(form));
  }

  std::vector<NodeTimes> time(const std::vector<Mix>& mixes) const {
    std::vector<NodeTimes> times(mixes.size());
    if (options_.cost) {
      for (size_t m = 0; m < mixes.size(); ++m) {
        for (size_t i = 0; i < layers_.size(); ++i)
          times[m][layers_[i].name] = given_cost(layers_[i], mixes[m][i]);
      }
      return times;
    }
    Stage stage(options_.progress, "timing", mixes.size() + 1);
    std::list<Runner> runners;
    std::vector<Runner*> turns;
    for (const Mix& mix : mixes) {
      turns.push_back(&runners.emplace_back(runner(mix)));
      stage.advance();
    }
    times = time_nodes(turns, sample_);
    stage.advance();
    return times;
  }

  // Enough samples to rank the layers of a small model well, and few for a large one.
  size_t probe_count() const {
    constexpr double budget = 5e12;
    const double each = count_flops(trial_.float_model(), sample_) * layers_.size();
    return static_cast<size_t>(std::clamp(budget / each, 3.0, 48.0));
  }

  void time_layers() {
    std::vector<Mix> mixes{floats_};
    for (const Form form : {bf16, by_row, fixed}) {
      if (std::ranges::count(options_.precisions, precision_of(form)) == 0) continue;
      const Mix mix = where_possible(form);
      if (std::ranges::count(mixes, mix) > 0) continue;
      uniform_[form] = mix;
      mixes.push_back(mix);
    }
    std::vector<NodeTimes> times = time(mixes);
    for (size_t i = 0; i < layers_.size(); ++i) {
      const std::string& name = layers_[i].name;
      float_layer_seconds_ += costs_[i][f32].seconds = times[0][name];
      for (size_t m = 1; m < mixes.size(); ++m) {
        if (mixes[m][i] != f32) costs_[i][mixes[m][i]].seconds = times[m][name];
      }
    }
  }

  bool is_safe(const Mix& mix) {
    const auto [verdict, is_new] = verdicts_.try_emplace(mix);
    if (is_new) {
      Runner candidate = runner(mix);
      verdict->second = trial_.agreement_if_safe(candidate);
    }
    return verdict->second.has_value();
  }

  bool passes(const Mix& mix) {
    return is_safe(mix) && std::ranges::all_of(verdicts_.at(mix).value(), &Agreement::holds);
  }

  void probe_layers() {
    Stage stage(options_.progress, "finding sensitive layers", layers_.size());
    const size_t samples = probe_count();
    for (size_t i = 0; i < layers_.size(); ++i, stage.advance()) {
      for (const Form form : costs_[i].worthwhile()) {
        if (form == f32) continue;
        Mix mix = floats_;
        mix[i] = form;
        Runner candidate = runner(mix);
        costs_[i][form].drift = trial_.drift(candidate, samples);
      }
    }
  }

  Mix climb() {
    probe_layers();
    const std::vector<Mix> mixes = ladder(costs_);
    size_t failing = 0;
    size_t passing = mixes.size() - 1;
    while (passing - failing > 1) {
      const size_t middle = (failing + passing) / 2;
      (is_safe(mixes[middle]) ? passing : failing) = middle;
    }
    // Near ties can fail any mix on the samples held apart, so they must not steer the bisection.
    for (size_t stride = 1; mixes[passing] != floats_ && !passes(mixes[passing]); ++stride)
      passing = std::min(passing + stride, mixes.size() - 1);
    return mixes[passing];
  }

  // Between float layers, an integer one also pays for converting its data.
  Mix without_losers(Mix mix) {
    NodeTimes times = time({mix, floats_})[0];
    for (size_t i = 0; i < mix.size(); ++i) {
      if (!is_int8(mix[i])) continue;
      Costs among_these = costs_[i];
      among_these[fixed].seconds = INFINITY;
      among_these[mix[i]].seconds = times[layers_[i].name];
      mix[i] = among_these.worthwhile().back();
    }
    return mix;
  }

  std::optional<Mix> race(const std::vector<Mix>& finalists) {
    std::vector<Mix> mixes{floats_};
    for (const Mix& mix : finalists) {
      if (std::ranges::count(mixes, mix) == 0) mixes.push_back(mix);
    }
    const std::vector<NodeTimes> times = time(mixes);
    std::multimap<double, Mix> by_time;
    for (size_t m = 1; m < mixes.size(); ++m) by_time.emplace(total(times[m]), mixes[m]);
    for (const auto& [seconds, mix] : by_time) {
      if (seconds < total(times[0]) - least_gain * float_layer_seconds_ && passes(mix)) return mix;
    }
    return std::nullopt;
  }

  // Whole runs also hold the transforms, which no mix speeds up.
  bool is_clearly_faster(const Finding& finding) const {
    constexpr double least_whole_gain = 0.02;
    return finding.float_seconds - finding.seconds >
           least_whole_gain * std::min(float_layer_seconds_, finding.float_seconds);
  }

  // Whole runs, as users will see them. A disturbed measurement is repeated.
  Finding timed(const Mix& mix) {
    Finding finding{.mix = mix, .float_seconds = INFINITY, .seconds = INFINITY, .costs = costs_};
    if (options_.cost) {
      const std::vector<NodeTimes> times = time({floats_, mix});
      finding.float_seconds = total(times[0]);
      finding.seconds = total(times[1]);
      return finding;
    }
    constexpr int attempts = 3;
    Runner candidate = runner(mix);
    for (int i = 0; i < attempts && !is_clearly_faster(finding); ++i) {
      const auto seconds =
          time_runs(std::array{&trial_.float_model(), &candidate}, sample_, options_.engine);
      finding.float_seconds = std::min(finding.float_seconds, seconds[0]);
      finding.seconds = std::min(finding.seconds, seconds[1]);
    }
    return finding;
  }

  Finding confirm(const Mix& mix) {
    Finding finding = timed(mix);
    finding.outputs = verdicts_.at(mix).value();
    if (!is_clearly_faster(finding))
      finding.refusal = "the best mix that keeps the tolerance is not clearly faster than float";
    return finding;
  }

  Finding refuse(const Mix& nearest, std::string why) {
    Finding finding = timed(nearest);
    Runner candidate = runner(nearest);
    finding.outputs = trial_.agreement(candidate);
    finding.refusal = std::move(why);
    return finding;
  }

  std::span<const CalibratedLayer> layers_;
  const std::function<Graph(const Mix&)>& build_;
  Trial& trial_;
  const QuantizeOptions& options_;
  const Feed sample_;
  const Mix floats_;
  std::vector<Costs> costs_;
  std::map<Form, Mix> uniform_;
  double float_layer_seconds_ = 0;
  std::map<Mix, std::optional<std::vector<Agreement>>> verdicts_;
};

}  // namespace

Precision precision_of(Form form) {
  return is_int8(form) ? Precision::int8 : form == bf16 ? Precision::bf16 : Precision::f32;
}

Finding search(std::span<const CalibratedLayer> layers,
               const std::function<Graph(const Mix&)>& build, Trial& trial,
               const QuantizeOptions& options) {
  return Search(layers, build, trial, options).run();
}

}  // namespace whimbrel::tools
