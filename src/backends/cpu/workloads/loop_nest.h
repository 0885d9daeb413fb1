#pragma once

#include <cstdint>
#include <vector>

#include "backends/backend.h"
#include "whimbrel/extents.h"

namespace whimbrel::cpu {

/// A walk over a dense output and some strided inputs, in as few loops as can be: axes of extent 1
/// are dropped, and neighbours that every input walks as one are merged.
struct LoopNest {
  /// Leading axes of extent 1 make the rank at least `min_rank`.
  LoopNest(const Extents& full_shape, const std::vector<Extents>& full_strides, size_t min_rank);

  Extents shape;
  std::vector<Extents> strides;  // for each input
};

/// For an operation whose inputs all broadcast to its output.
LoopNest broadcast_nest(const Operation& operation, size_t min_rank);

}  // namespace whimbrel::cpu
