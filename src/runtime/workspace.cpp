#include "runtime/workspace.h"

#include "core/pages.h"
#include "core/strides.h"
#include "runtime/plan.h"

namespace whimbrel {

std::shared_ptr<Buffer> Workspace::allocate(size_t memory, size_t bytes) const {
  return memory == host_memory ? Buffer::allocate(bytes) : backends_[memory - 1]->allocate(bytes);
}

size_t Workspace::bytes() const {
  size_t total = 0;
  for (const auto& arena : arenas_) total += arena ? arena->size() : 0;
  return total;
}

void Workspace::reserve(std::span<const size_t> bytes) {
  for (size_t memory = 0; memory < bytes.size(); ++memory) {
    std::shared_ptr<Buffer>& arena = arenas_[memory];
    if (arena && arena->size() >= bytes[memory]) continue;
    ++generation_;
    arena = nullptr;
    const bool is_large = memory == host_memory && bytes[memory] >= huge_page_bytes / 2;
    arena = is_large ? allocate_pages(round_up(bytes[memory], huge_page_bytes))
                     : allocate(memory, bytes[memory]);
  }
}

}  // namespace whimbrel
