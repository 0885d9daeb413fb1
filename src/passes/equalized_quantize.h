#pragma once

#include <string>
#include <vector>

#include "whimbrel/graph.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel {

/// DynamicQuantize by row of (data - offsets) * factors. Inputs: those three, of which the last two
/// have one number for each column.
struct EqualizedQuantize {
  WHIMBREL_OPERATOR(EqualizedQuantize)

  static constexpr DynamicQuantize last_step{.by_row = true};
  static constexpr Traits traits{.min_inputs = 3};
  static size_t output_count() { return DynamicQuantize::output_count(); }
  static std::vector<Type> infer(const Inputs& in) { return last_step.infer(in); }
};

/// Makes those from the operators that the quantiser writes, which saves a pass over the data.
void fuse_equalization(Graph& graph, const std::string& backend);

}  // namespace whimbrel
