#include "runtime/arena_layout.h"

#include <algorithm>
#include <iterator>

#include "core/strides.h"

namespace whimbrel {
namespace {

// Whole cache lines, so that vectors do not straddle them and threads do not share them.
size_t padded(size_t bytes) { return round_up(static_cast<int64_t>(bytes), 64); }

}  // namespace

size_t ArenaLayout::take(size_t bytes) {
  bytes = padded(bytes);
  if (bytes == 0) return 0;
  const auto gap = gaps_by_size_.lower_bound({bytes, 0});
  if (gap == gaps_by_size_.end()) {
    size_ = std::max(size_, top_ + bytes);
    return std::exchange(top_, top_ + bytes);
  }
  const auto [room, offset] = *gap;
  remove_gap(offset, room);
  if (room > bytes) add_gap(offset + bytes, room - bytes);
  return offset;
}

void ArenaLayout::give_back(size_t offset, size_t bytes) {
  if (bytes == 0) return;
  size_t end = offset + padded(bytes);
  if (const auto after = gaps_.find(end); after != gaps_.end()) {
    end += after->second;
    remove_gap(after->first, after->second);
  }
  if (const auto next = gaps_.lower_bound(offset); next != gaps_.begin()) {
    const auto [start, room] = *std::prev(next);
    if (start + room == offset) {
      remove_gap(start, room);
      offset = start;
    }
  }
  if (end == top_) {
    top_ = offset;
  } else {
    add_gap(offset, end - offset);
  }
}

void ArenaLayout::add_gap(size_t offset, size_t bytes) {
  gaps_[offset] = bytes;
  gaps_by_size_.emplace(bytes, offset);
}

void ArenaLayout::remove_gap(size_t offset, size_t bytes) {
  gaps_.erase(offset);
  gaps_by_size_.erase({bytes, offset});
}

}  // namespace whimbrel
