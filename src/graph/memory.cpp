#include "graph/memory.h"

#include <algorithm>
#include <utility>

#include "core/pages.h"
#include "core/strides.h"

namespace whimbrel {
namespace {

// The huge page that this thread's graphs are filling. A graph and its copy often fit on one.
thread_local std::weak_ptr<Buffer> open_page;
thread_local size_t open_page_used = 0;

}  // namespace

void* GraphMemory::do_allocate(size_t bytes, size_t alignment) {
  if (next_ == nullptr || std::align(alignment, bytes, next_, room_) == nullptr) add_chunk(bytes);
  room_ -= bytes;
  return std::exchange(next_, static_cast<std::byte*>(next_) + bytes);
}

void GraphMemory::add_chunk(size_t least_bytes) {
  constexpr size_t heap_chunks = 12;
  const size_t bytes = round_up(least_bytes + 1, 8 << 10);
  size_t offset = 0;
  if (chunks_.size() < heap_chunks) {
    chunks_.push_back(Buffer::allocate(bytes));
  } else {
    std::shared_ptr<Buffer> page = open_page.lock();
    if (!page || page->size() - open_page_used < bytes) {
      open_page = page = allocate_pages(round_up(bytes, huge_page_bytes));
      open_page_used = 0;
    }
    chunks_.push_back(std::move(page));
    offset = std::exchange(open_page_used, open_page_used + bytes);
  }
  next_ = chunks_.back()->host() + offset;
  room_ = bytes;
}

}  // namespace whimbrel
