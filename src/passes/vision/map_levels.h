#pragma once

// Rewrites for back ends that turn a picture into a network's input in one pass.

#include <cstdint>
#include <string>

#include "whimbrel/graph.h"

namespace whimbrel {

/// Any function of each channel's level. Inputs: u8[...,height,width,channels], and a constant
/// table [channels,256] of a type with one byte or four. The two counts of channels broadcast.
struct MapLevels {
  static constexpr int64_t levels = 256;

  /// The output is [...,channels,height,width].
  bool planar = false;
  WHIMBREL_OPERATOR(MapLevels, planar)

  static constexpr Traits traits{.min_inputs = 2};
  Type infer(const Inputs& in) const;
};

/// Makes one MapLevels of the elementwise operators, Transposes and Unsqueezes behind a picture,
/// and at most one Transpose behind that, which a channels-last layout cancels.
void tabulate_levels(Graph& graph, const std::string& backend);

/// Lets a MapLevels do such a Transpose, if it is still there.
void fuse_planes(Graph& graph, const std::string& backend);

}  // namespace whimbrel
