#include "core/processors.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

#include <sched.h>

#include "core/strides.h"

namespace whimbrel {
namespace {

namespace fs = std::filesystem;

// No quota reads as "max" in version 2 of cgroups and as -1 in version 1.
int64_t quota_in(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : INT32_MAX;
}

}  // namespace

int usable_processors(const fs::path& root) {
  std::array<cpu_set_t, 8> mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  int64_t count = std::max(CPU_COUNT_S(sizeof mask, mask.data()), 1);

  // Each line is "id:controllers:/path", and every ancestor of the group limits it too.
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    fs::path group = root / "sys/fs/cgroup" / controllers;
    count = std::min(count, quota_in(group));
    for (const fs::path& part : fs::path(path).relative_path()) {
      count = std::min(count, quota_in(group /= part));
    }
  }
  return static_cast<int>(count);
}

}  // namespace whimbrel
