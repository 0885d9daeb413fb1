#pragma once

#include <chrono>
#include <vector>

#include "core/check.h"
#include "runtime/program.h"

namespace whimbrel {

/// Runs one step. Errors name the step, and its time goes into `timings` unless that is null.
template <class Body, class ShowTypes>
void run_step(const Step& step, std::vector<Timing>* timings, const Body& body,
              const ShowTypes& show_types) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = timings != nullptr ? Clock::now() : Clock::time_point();
  within([&] { return to_string(step); }, body);
  if (timings == nullptr) return;
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  timings->push_back({step.placement, show_types(), elapsed.count()});
}

}  // namespace whimbrel
