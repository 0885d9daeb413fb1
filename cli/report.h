#pragma once

// The files that `profile` writes.

#include <span>
#include <string>
#include <vector>

#include "whimbrel/model.h"

namespace whimbrel::cli {

struct Profile {
  std::vector<Timing> medians;      ///< Each workload with its median time.
  std::vector<Timing> typical_run;  ///< The one run whose total is the median.
};

/// What the same back end and threads reach on work that is limited by one thing alone.
struct Roofs {
  double flops_per_second = 0;
  double bytes_per_second = 0;
};

/// In billions a second, or 0 if no time was measured.
inline double rate(double amount, double seconds) {
  return seconds > 0 ? amount / seconds / 1e9 : 0;
}

inline double total_seconds(std::span<const Timing> workloads) {
  double total = 0;
  for (const Timing& workload : workloads) total += workload.seconds;
  return total;
}

/// One page that needs no other file and runs no script.
std::string html_report(const std::string& model, const Profile& profile, const Roofs& roofs);

}  // namespace whimbrel::cli
