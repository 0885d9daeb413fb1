#pragma once

// The order in which layers give up speed for precision.

#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "tools/mix.h"

namespace whimbrel::tools {

/// What a layer costs in each precision.
class Costs {
 public:
  struct Cost {
    double seconds = INFINITY;  ///< Infinite for a precision that it cannot have.
    double drift = 0;           ///< Of the outputs, if it alone has this precision.
  };

  Cost& operator[](Precision precision) { return costs_.at(static_cast<size_t>(precision)); }
  const Cost& operator[](Precision precision) const {
    return costs_.at(static_cast<size_t>(precision));
  }
  /// f32, then each lower precision that is clearly faster than the one before it.
  std::vector<Precision> worthwhile() const;

 private:
  std::array<Cost, 3> costs_{};
};

/// Mixes from the fastest to all f32. Each raises one layer's precision: the one that takes the
/// most drift away for each second that it adds.
std::vector<Mix> ladder(std::span<const Costs> layers);

}  // namespace whimbrel::tools
