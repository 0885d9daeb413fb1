#pragma once

#include <vector>

#include "whimbrel/ops/vision_geometry.h"

namespace WHIMBREL_PUBLIC whimbrel {
namespace vision {

/// Follows where `transform` moves a picture's pixels, so that boxes can be put back on the
/// original. From a height and a width, or from its own output, it gives f64[13]: the original's
/// height and width, the result's, and the 3x3 matrix from the result to the original.
struct TraceGeometry {
  Op transform = Resize();
  WHIMBREL_OPERATOR(TraceGeometry, transform)

  static constexpr Traits traits{};
  static Type infer(const Inputs& in);
  std::vector<Datum> compute(std::span<const Datum> in) const;
};

}  // namespace vision
}  // namespace WHIMBREL_PUBLIC whimbrel
