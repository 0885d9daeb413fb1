#pragma once

#include <chrono>
#include <functional>

#include "whimbrel/export.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// While it lives, runs on this thread call `check` between two workloads, at most once in each
/// `period`. What `check` throws ends the run, and leaves its context as any failed run does.
class InterruptCheck {
 public:
  InterruptCheck(std::function<void()> check, std::chrono::milliseconds period);
  InterruptCheck(const InterruptCheck&) = delete;
  InterruptCheck& operator=(const InterruptCheck&) = delete;
  ~InterruptCheck();

  /// Calls those of this thread's checks that are due. A long operator of your own may do so too.
  static void poll();

 private:
  std::function<void()> check_;
  std::chrono::milliseconds period_;
  std::chrono::nanoseconds due_;
  InterruptCheck* outer_;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
