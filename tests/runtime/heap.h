#pragma once

// This program's operator new, which counts and can be made to fail.

#include <atomic>
#include <cstdint>

namespace whimbrel::test {

struct Heap {
  std::atomic<int64_t> allocations = 0;  ///< All that were ever asked for.
  std::atomic<int64_t> live_bytes = 0;
  /// The allocations with the numbers from the first to the last fail.
  std::atomic<int64_t> first_to_fail = INT64_MAX;
  std::atomic<int64_t> last_to_fail = INT64_MAX;
};

extern Heap heap;

}  // namespace whimbrel::test
