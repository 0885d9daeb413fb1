#include "core/processors.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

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

int64_t memory_in(const fs::path& group) {
  int64_t bytes = 0;
  if (!(std::ifstream(group / "memory.max") >> bytes)) {
    std::ifstream(group / "memory.limit_in_bytes") >> bytes;
  }
  return bytes > 0 ? bytes : INT64_MAX;
}

// Each line is "id:controllers:/path", and every ancestor of the group limits it too.
int64_t least_of_groups(const fs::path& root, int64_t least, int64_t (*read)(const fs::path&)) {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    fs::path group = root / "sys/fs/cgroup" / controllers;
    least = std::min(least, read(group));
    for (const fs::path& part : fs::path(path).relative_path()) {
      least = std::min(least, read(group /= part));
    }
  }
  return least;
}

}  // namespace

int usable_processors(const fs::path& root) {
  std::array<cpu_set_t, 8> mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  const int count = std::max(CPU_COUNT_S(sizeof mask, mask.data()), 1);
  return static_cast<int>(least_of_groups(root, count, quota_in));
}

int64_t usable_memory(const fs::path& root) {
  rlim_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) bytes = std::min(bytes, limit.rlim_cur);
  }
  return least_of_groups(root, static_cast<int64_t>(bytes), memory_in);
}

}  // namespace whimbrel
