#pragma once

// The library's side of whimbrel/limits.h.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/check.h"
#include "whimbrel/limits.h"

namespace whimbrel {

enum class Limit : uint8_t {
  nesting,
  nodes,
  folded_bytes,
  tensor_bytes,
  memory_bytes,
  pixels,
  samples,
  milliseconds,
};

int64_t limit_on(Limit limit);

/// Says that `what` is past the limit, and how to raise that.
[[noreturn]] void refuse_past(Limit limit, std::string_view what);

inline void require_within(Limit limit, int64_t amount, std::string_view what) {
  if (amount > limit_on(limit)) refuse_past(limit, what);
}

/// That of `Limit::milliseconds`, if there is one.
std::optional<Deadline> usual_deadline();

/// Bytes that count towards `Limit::memory_bytes` until it dies.
class MemoryClaim {
 public:
  explicit MemoryClaim(size_t bytes) { add(bytes); }
  MemoryClaim(const MemoryClaim&) = delete;
  MemoryClaim& operator=(const MemoryClaim&) = delete;
  ~MemoryClaim();

  void add(size_t bytes);

  /// Of all claims.
  static int64_t total();

 private:
  int64_t bytes_ = 0;
};

}  // namespace whimbrel
