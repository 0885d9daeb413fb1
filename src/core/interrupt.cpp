#include "whimbrel/interrupt.h"

#include <ctime>
#include <utility>

namespace whimbrel {
namespace {

thread_local InterruptCheck* latest = nullptr;

// Every workload reads it, and it costs a fifth of what steady_clock does.
std::chrono::nanoseconds coarse_time() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

InterruptCheck::InterruptCheck(std::function<void()> check, std::chrono::milliseconds period)
    : check_(std::move(check)),
      period_(period),
      due_(coarse_time() + period),
      outer_(std::exchange(latest, this)) {}

InterruptCheck::~InterruptCheck() { latest = outer_; }

void InterruptCheck::poll() {
  for (InterruptCheck* self = latest; self != nullptr; self = self->outer_) {
    if (coarse_time() < self->due_) continue;
    self->due_ = coarse_time() + self->period_;
    self->check_();
  }
}

}  // namespace whimbrel
