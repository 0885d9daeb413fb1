#pragma once

// Fitting a general model to one use.

#include <cstdint>
#include <map>
#include <string>

#include "whimbrel/graph.h"

namespace WHIMBREL_PUBLIC whimbrel {

struct Specialization {
  /// Extents for symbols in the shapes of the inputs, such as {"batch", 1}.
  std::map<std::string, int64_t> shapes{};
  /// Inputs that become constants. This pins the symbols in their shapes too.
  std::map<std::string, Tensor> constants{};
  /// For an input, the output of a context's previous run that feeds it. It starts as zeros, so its
  /// shape must be fixed.
  std::map<std::string, std::string> state{};
};

/// The graph with these choices made. Compiling then folds all that they decide.
Graph specialize(const Graph& graph, const Specialization& choices);

}  // namespace WHIMBREL_PUBLIC whimbrel
