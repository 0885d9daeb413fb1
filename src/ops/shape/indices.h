#pragma once

#include <cstdint>
#include <utility>

#include "core/check.h"

namespace whimbrel {

/// An index that may count from the end, validated.
template <class Index>
int64_t resolve_index(Index listed, int64_t extent) {
  const auto index = +listed;
  if (std::cmp_less(index, -extent) || std::cmp_greater_equal(index, extent)) {
    fail("index {} is out of range for an extent of {}", index, extent);
  }
  return static_cast<int64_t>(index) + (std::cmp_less(index, 0) ? extent : 0);
}

}  // namespace whimbrel
