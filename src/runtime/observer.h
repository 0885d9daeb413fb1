#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <vector>

#include "core/check.h"
#include "runtime/program.h"

namespace whimbrel {

/// Times the steps of a run, and shows their outputs to a debug callback.
class Observer {
 public:
  std::vector<Timing>* timings = nullptr;
  DebugCallback callback;
  std::optional<uint64_t> only_workload;

  bool is_active() const { return timings != nullptr || callback; }

  /// Runs one step, whose errors name it. If anyone is watching, calls `report` afterwards.
  template <class Body, class Report>
  void run(const Step& step, const Body& body, const Report& report) {
    const bool is_watched = is_active();
    if (is_watched) start_ = Clock::now();
    within([&] { return to_string(step); }, body);
    if (!is_watched) return;
    end_ = Clock::now();
    report();
  }

  /// `operands` are the step's inputs, then its outputs.
  void report(const Step& step, std::span<const Operand> operands, InTensors outputs, bool is_view);
  void report(const Step& step, std::span<const Datum> inputs, std::span<const Datum> outputs);

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point origin_;
  Clock::time_point start_;
  Clock::time_point end_;
};

}  // namespace whimbrel
