#pragma once

#include <string_view>

#include "whimbrel/op.h"

namespace whimbrel {

/// The built-in operator of this name with its default attributes, or null.
const Op* find_built_in(std::string_view name);

/// False for a caller's own operator, even one that has the name of a built-in.
bool is_built_in(const Op& op);

}  // namespace whimbrel
