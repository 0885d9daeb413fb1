#pragma once

// Rounding a layer's weights so that their errors cancel on data like that of the calibration.

#include <span>
#include <vector>

#include "tools/grid.h"

namespace whimbrel::tools {

struct RoundedWeights {
  Tensor numbers{};  ///< i8 or bf16, in the operator's layout.
  /// It also takes up the mean error of each filter, and the grid's offsets.
  std::vector<double> bias{};
  std::vector<double> scales{};        ///< For i8: what a step of each filter's sums stands for.
  std::vector<int64_t> zero_points{};  ///< For i8: of each filter, or a single 0.
};

/// For data that is on the grid. With `may_shift`, the filters get zero points if that takes
/// clearly more error away than their small cost in time is worth.
RoundedWeights round_to_bytes(const Weights& weights, std::vector<double> bias,
                              const Statistics& data, const Grid& grid, bool may_shift);
/// The grid tells only how large each channel can be.
RoundedWeights round_to_bf16(const Weights& weights, std::vector<double> bias,
                             const Statistics& data, const Grid& grid);

}  // namespace whimbrel::tools
