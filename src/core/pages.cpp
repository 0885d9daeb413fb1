#include "core/pages.h"

#include <sys/mman.h>

#include "core/check.h"

namespace whimbrel {

std::shared_ptr<Buffer> allocate_pages(size_t bytes) {
  size_t mapped = bytes + huge_page_bytes;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail(ErrorCode::limit, "out of memory: could not get {} bytes", bytes);
  std::shared_ptr<void> owner(start, [mapped](void* pages) { munmap(pages, mapped); });

  std::align(huge_page_bytes, bytes, start, mapped);
#ifdef MADV_HUGEPAGE
  madvise(start, bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
#endif
  return Buffer::borrow({static_cast<std::byte*>(start), bytes}, std::move(owner));
}

}  // namespace whimbrel
