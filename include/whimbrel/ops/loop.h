#pragma once

// Running a graph over and over.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Runs `body` while a condition holds, up to a number of times.
///
/// Inputs: that number; the first condition; `carried` values that each round hands to the next;
/// values that every round reads. The body takes the round's number, from 0, as an i64 scalar, then
/// the last two groups. It gives the next condition, the next carried values, and any number of
/// tensors to collect. Outputs: the last carried values, then what was collected: stacked along a
/// new first axis, or as sequences.
struct Loop {
  Subgraph body{};
  int64_t carried = 0;
  bool stacks = true;
  WHIMBREL_OPERATOR(Loop, body, carried, stacks)

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = any_number, .any_rank = true};
  size_t output_count() const;
  std::vector<Type> infer(const Inputs& in) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
