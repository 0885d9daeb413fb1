#include "core/pages.h"

#include <utility>

#include <sys/mman.h>

#include "core/check.h"
#include "core/strides.h"

namespace whimbrel {

std::shared_ptr<Buffer> allocate_pages(size_t bytes) {
  size_t mapped = bytes + huge_page_bytes;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail(ErrorCode::limit, "out of memory: could not get {} bytes", bytes);
  std::shared_ptr<void> owner(start, [mapped](void* pages) { munmap(pages, mapped); });

  std::align(huge_page_bytes, bytes, start, mapped);
  const std::span memory(static_cast<std::byte*>(start), bytes);
  prefer_huge_pages(memory);
  return Buffer::borrow(memory, std::move(owner));
}

void prefer_huge_pages(std::span<std::byte> memory) {
  void* start = memory.data();
  size_t bytes = memory.size();
  if (std::align(huge_page_bytes, huge_page_bytes, start, bytes) == nullptr) return;
  madvise(start, bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
}

PageRun::PageRun(size_t capacity)
    : pages_(allocate_pages(round_up(capacity, huge_page_bytes))),
      users_(pages_->size() / huge_page_bytes) {}

std::shared_ptr<Buffer> PageRun::allocate(size_t bytes) {
  std::unique_lock lock(mutex_);
  if (bytes == 0 || bytes > pages_->size() - used_) return nullptr;
  const size_t offset = std::exchange(used_, round_up(used_ + bytes, 64));
  count_users(offset, bytes, 1);
  lock.unlock();
  const auto give_back = [self = shared_from_this(), offset, bytes](const void* /*nothing*/) {
    const std::scoped_lock held(self->mutex_);
    self->count_users(offset, bytes, -1);
  };
  return Buffer::borrow({pages_->host() + offset, bytes}, {nullptr, give_back});
}

void PageRun::count_users(size_t offset, size_t bytes, int change) {
  for (size_t page = offset / huge_page_bytes; page * huge_page_bytes < offset + bytes; ++page) {
    users_[page] += change;
    if (users_[page] > 0) continue;
    madvise(pages_->host() + page * huge_page_bytes, huge_page_bytes, MADV_DONTNEED);
  }
}

}  // namespace whimbrel
