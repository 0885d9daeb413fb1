#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/check.h"
#include "runtime/program.h"
#include "whimbrel/interrupt.h"

namespace whimbrel {

/// Times the steps of a run, and shows their outputs to a debug callback.
class Observer {
 public:
  std::vector<Timing>* timings = nullptr;
  DebugCallback callback;
  std::optional<uint64_t> only_workload;

  bool is_active() const { return timings != nullptr || callback; }

  /// Runs one step, whose errors name it. If anyone is watching, calls `report` afterwards.
  /// `queue` is that of the step's device, or null.
  template <class Body, class Report>
  void run(const Step& step, Queue* queue, const Body& body, const Report& report) {
    InterruptCheck::poll();
    const bool is_watched = is_active();
    within([&] { return to_string(step); }, [&] { is_watched ? watch(queue, body) : body(); });
    if (is_watched) report();
  }

  /// `operands` are the step's inputs, then its outputs.
  void report(const Step& step, std::span<const Operand> operands, InTensors outputs, bool is_view);
  void report(const Step& step, std::span<const Datum> inputs, std::span<const Datum> outputs);

 private:
  using Clock = std::chrono::steady_clock;

  void watch(Queue* queue, const std::function<void()>& body);

  Clock::time_point origin_;
  Clock::time_point start_;
  double seconds_ = 0;
};

}  // namespace whimbrel
