#include "tools/stopwatch.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace whimbrel::tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int least_rounds = 5;
constexpr int most_rounds = 200;
constexpr std::chrono::milliseconds enough(500);
// The first run of a turn brings the model's weights back into the caches.
constexpr int runs_in_a_turn = 2;

template <class Run>
void take_turns(std::span<Runner* const> models, const Feed& sample, const Run& run) {
  const Clock::time_point end = Clock::now() + enough;
  for (int round = 0; round < least_rounds || (round < most_rounds && Clock::now() < end);
       ++round) {
    for (size_t i = 0; i < models.size(); ++i) {
      const std::vector<NamedInput> inputs = models[i]->inputs_for(sample);
      for (int turn = 0; turn < runs_in_a_turn; ++turn) run(i, models[i]->context(), inputs);
    }
  }
}

}  // namespace

std::vector<NodeTimes> time_nodes(std::span<Runner* const> models, const Feed& sample) {
  std::vector<NodeTimes> best(models.size());
  take_turns(models, sample, [&](size_t i, Context& context, std::span<const NamedInput> inputs) {
    NodeTimes now;
    for (const Timing& timing : context.profile(inputs)) {
      if (timing.placement.backend != "host") now[timing.placement.name] += timing.seconds;
    }
    for (const auto& [name, seconds] : now) {
      double& least = best[i].try_emplace(name, seconds).first->second;
      least = std::min(least, seconds);
    }
  });
  return best;
}

std::vector<double> time_runs(std::span<Runner* const> models, const Feed& sample) {
  std::vector<double> best(models.size(), INFINITY);
  take_turns(models, sample, [&](size_t i, Context& context, std::span<const NamedInput> inputs) {
    const Clock::time_point start = Clock::now();
    context.run(inputs);
    best[i] = std::min(best[i], std::chrono::duration<double>(Clock::now() - start).count());
  });
  return best;
}

double count_flops(Runner& model, const Feed& sample) {
  double flops = 0;
  for (const Timing& timing : model.context().profile(model.inputs_for(sample)))
    flops += timing.flops;
  return flops;
}

}  // namespace whimbrel::tools
