#pragma once

// Keeps built programs and tuned tiles between processes, in $WHIMBREL_CACHE or else the user's
// cache folder. It only saves time: a file that cannot be written or is damaged counts as absent.

#include <optional>
#include <string>
#include <string_view>

namespace whimbrel::opencl {

std::optional<std::string> load_cached(std::string_view key);
void store_cached(std::string_view key, std::string_view contents);

}  // namespace whimbrel::opencl
