#pragma once

#include <cstddef>

#include "core/limit_checks.h"

namespace whimbrel::text {

/// An error unless a text may grow to this size. A few replacements in a row could fill any
/// memory, and each byte may yet become a match, a piece and an id.
inline void require_room_for_text(size_t bytes) { const MemoryClaim room(32 * bytes); }

}  // namespace whimbrel::text
