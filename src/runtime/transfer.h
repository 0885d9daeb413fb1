#pragma once

#include <memory>

#include "backends/backend.h"

namespace whimbrel {

/// Copies a tensor between the host and a device.
struct Transfer {
  WHIMBREL_OPERATOR(Transfer)

  static constexpr Traits traits{.any_rank = true};
  static Type infer(const Inputs& in) { return in[0]; }
};

std::unique_ptr<Workload> transfer_workload();

}  // namespace whimbrel
