#pragma once

#include <string>

namespace whimbrel {

/// The linker's hash of the library or program that holds this code, or "" if it has none.
std::string build_id();

}  // namespace whimbrel
