#pragma once

#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// One of each built-in operator, with its default attributes.
std::vector<Op> operators();

}  // namespace WHIMBREL_PUBLIC whimbrel
