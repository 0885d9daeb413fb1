#pragma once

#include <cstdint>
#include <filesystem>

namespace whimbrel {

/// How many threads this process can keep busy, given its affinity mask and its cgroups' quotas.
/// `root` is where /proc and /sys are found.
int usable_processors(const std::filesystem::path& root = "/");

/// How many bytes it can have, given the machine, its cgroups and its resource limits.
int64_t usable_memory(const std::filesystem::path& root = "/");

}  // namespace whimbrel
