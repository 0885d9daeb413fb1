#pragma once

#include <span>

#include "whimbrel/op.h"

namespace whimbrel {

/// An error if a transform's parameters are wrong, or if no input could get through the chain.
void check_chain(std::span<const Op> transforms);

}  // namespace whimbrel
