#include "graph/memory.h"

#include <algorithm>
#include <utility>

#include "core/pages.h"
#include "core/strides.h"

namespace whimbrel {

void* GraphMemory::do_allocate(size_t bytes, size_t alignment) {
  constexpr size_t heap_chunk_bytes = size_t{8} << 10;
  constexpr size_t heap_chunks = 12;
  if (next_ == nullptr || std::align(alignment, bytes, next_, room_) == nullptr) {
    chunks_.push_back(chunks_.size() < heap_chunks
                          ? Buffer::allocate(std::max(bytes, heap_chunk_bytes))
                          : allocate_pages(round_up(bytes + 1, huge_page_bytes)));
    next_ = chunks_.back()->host();
    room_ = chunks_.back()->size();
  }
  room_ -= bytes;
  return std::exchange(next_, static_cast<std::byte*>(next_) + bytes);
}

}  // namespace whimbrel
