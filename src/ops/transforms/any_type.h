#pragma once

#include <algorithm>
#include <vector>

#include "whimbrel/type.h"

namespace whimbrel::transforms {

/// Floats of unknown extents and of at least this rank, on which all of `axes` exist and differ, as
/// far as the limit on ranks allows.
inline Type any_floats(const std::vector<int64_t>& axes, size_t least_rank = 0) {
  int64_t from_start = 0;
  int64_t from_end = 0;
  for (const int64_t axis : axes) {
    const int64_t near = std::clamp<int64_t>(axis, -int64_t{max_rank}, max_rank);
    from_start = std::max(from_start, near + 1);
    from_end = std::max(from_end, -near);
  }
  const size_t rank = std::max<size_t>(least_rank, from_start + from_end);
  return {DType::f32, std::vector(std::min<size_t>(rank, max_rank), Dim::unknown())};
}

}  // namespace whimbrel::transforms
