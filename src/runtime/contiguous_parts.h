#pragma once

// Where the parts of a Concat, Split or Slice lie in the whole, if each is one stretch of it. The
// planner then makes them views, and nothing is copied.

#include <cstddef>
#include <span>
#include <vector>

#include "whimbrel/op.h"

namespace whimbrel {

/// The byte offset of each input of a Concat in its output. Empty for any other case.
std::vector<size_t> offsets_in_output(const Op& op, const Inputs& in);

/// The byte offset of each output of a Split or Slice in its input. Empty for any other case.
std::vector<size_t> offsets_in_input(const Op& op, const Inputs& in, std::span<const Type> out);

}  // namespace whimbrel
