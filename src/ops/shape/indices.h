#pragma once

#include <cstdint>
#include <utility>

#include "core/check.h"

namespace whimbrel {

// Apart, so that loops over indices stay small.
template <class Index>
[[noreturn, gnu::noinline, gnu::cold]] void refuse_index(Index index, int64_t extent) {
  fail("index {} is out of range for an extent of {}", index, extent);
}

/// An index that may count from the end, validated.
template <class Index>
int64_t resolve_index(Index listed, int64_t extent) {
  const auto index = +listed;
  const auto place = static_cast<uint64_t>(index) + (std::cmp_less(index, 0) ? extent : 0);
  if (place >= static_cast<uint64_t>(extent)) refuse_index(index, extent);
  return static_cast<int64_t>(place);
}

}  // namespace whimbrel
