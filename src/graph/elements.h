#pragma once

// Follows the contents of small integer tensors through operators, so that a shape which a model
// computes is known symbolically.

#include <optional>
#include <vector>

#include "whimbrel/op.h"

namespace whimbrel {

/// Tensors of up to this many elements have their contents followed during inference.
inline constexpr int64_t max_followed_elements = 64;

/// Whether a tensor of this type is small enough for that.
bool is_followed(const Type& type);

/// Sets the elements of the outputs, if the operator only moves or combines known ones.
void follow_elements(const Op& op, const Inputs& in, std::vector<Descriptor>& outputs);

/// Sets the elements of a descriptor: as a constant, if none of them is symbolic.
void set_elements(Descriptor& descriptor, std::vector<Dim> elements);

}  // namespace whimbrel
