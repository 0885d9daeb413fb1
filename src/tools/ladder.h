#pragma once

// The order in which layers give up speed for precision.

#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "tools/mix.h"

namespace whimbrel::tools {

/// What a layer costs in each form.
class Costs {
 public:
  struct Cost {
    double seconds = INFINITY;  ///< Infinite for a form that it cannot have.
    double drift = 0;           ///< Of the outputs, if it alone has this form.
  };

  Cost& operator[](Form form) { return costs_.at(static_cast<size_t>(form)); }
  const Cost& operator[](Form form) const { return costs_.at(static_cast<size_t>(form)); }
  /// f32, then each less precise form that is clearly faster than the one before it.
  std::vector<Form> worthwhile() const;

 private:
  std::array<Cost, 4> costs_{};
};

/// Mixes from the fastest to all f32. Each raises one layer's precision: the one that takes the
/// most drift away for each second that it adds.
std::vector<Mix> ladder(std::span<const Costs> layers);

}  // namespace whimbrel::tools
