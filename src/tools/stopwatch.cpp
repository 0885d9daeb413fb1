#include "tools/stopwatch.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>

namespace whimbrel::tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int least_rounds = 5;
constexpr int most_rounds = 200;
constexpr std::chrono::milliseconds enough(500);
// The first run of a turn brings the model's weights back into the caches.
constexpr int runs_in_a_turn = 2;

double seconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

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

std::vector<double> time_runs(std::span<Runner* const> models, const Feed& sample,
                              const Options& engine) {
  const auto is_cpu = [](const std::string& name) {
    return name == "cpu" || name.starts_with("cpu:");
  };
  const bool is_alone = engine.threads == 1 && std::ranges::all_of(engine.backends, is_cpu);
  const clockid_t clock = is_alone ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
  std::vector<double> best(models.size(), INFINITY);
  take_turns(models, sample, [&](size_t i, Context& context, std::span<const NamedInput> inputs) {
    const double start = seconds_on(clock);
    context.run(inputs);
    best[i] = std::min(best[i], seconds_on(clock) - start);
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
