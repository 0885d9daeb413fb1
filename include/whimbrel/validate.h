#pragma once

// Checks for an operator's `infer`. Each raises an Error that says what was expected and what was
// found; the graph adds the node. What a symbolic extent leaves open is checked when planning.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "whimbrel/type.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// `what` names the things counted, such as "inputs". Every operator's counts are checked this way.
void validate_count(size_t count, size_t least, size_t most, std::string_view what);

/// Here and below, `what` names the input, such as "weights".
void validate_rank(const Type& type, size_t rank, std::string_view what);
void validate_element_count(const Type& type, int64_t count, std::string_view what);
void validate_dtype(const Type& type, const std::vector<DType>& allowed, std::string_view what);

}  // namespace WHIMBREL_PUBLIC whimbrel
