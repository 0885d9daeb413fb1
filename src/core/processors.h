#pragma once

#include <filesystem>

namespace whimbrel {

/// How many threads this process can keep busy, given its affinity mask and its cgroups' quotas.
/// `root` is where /proc and /sys are found.
int usable_processors(const std::filesystem::path& root = "/");

}  // namespace whimbrel
