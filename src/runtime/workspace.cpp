#include "runtime/workspace.h"

#include <algorithm>
#include <exception>

#include "core/pages.h"
#include "core/strides.h"
#include "runtime/plan.h"

namespace whimbrel {

std::shared_ptr<Buffer> Workspace::allocate_on_host(size_t bytes, bool is_arena) const {
  if (rules_.allocator && bytes > 0) {
    std::shared_ptr<Buffer> given = rules_.allocator(bytes);
    if (!given) fail(ErrorCode::limit, "out of memory: the allocator refused {} bytes", bytes);
    require(given->size() >= bytes && given->host() != nullptr &&
                reinterpret_cast<uintptr_t>(given->host()) % 64 == 0,
            "the allocator must give {} bytes on the host, aligned to 64", bytes);
    // A buffer of our own, whose size and count of owners the allocator has no part in.
    const std::span memory(given->host(), bytes);
    return Buffer::borrow(memory, std::move(given));
  }
  if (!is_arena || bytes < huge_page_bytes / 4) return Buffer::allocate(bytes);
  return allocate_pages(rules_.limit > 0 ? bytes : round_up(bytes, huge_page_bytes));
}

void Workspace::renew(std::shared_ptr<Buffer>& buffer, size_t memory, size_t bytes) {
  held_ -= buffer ? buffer->size() : 0;
  buffer = nullptr;
  if (rules_.limit > 0 && held_ + bytes > rules_.limit) {
    fail(ErrorCode::limit, "the run needs at least {} bytes, but the memory limit is {}",
         held_ + bytes, rules_.limit);
  }
  buffer = memory == host_memory ? allocate_on_host(bytes, &buffer == &arenas_[host_memory])
                                 : backends_[memory - 1]->allocate(bytes);
  held_ += buffer->size();
}

// Dropping a copy of the pointer orders this thread after the one that last let go of the buffer,
// which reading the count alone would not.
bool is_unshared(const std::shared_ptr<Buffer>& buffer) {
  return buffer.use_count() == 1 && std::shared_ptr(buffer) != nullptr;
}

std::shared_ptr<Buffer> Workspace::recycle(Spares& buffers, size_t memory, size_t bytes) {
  if (!is_unshared(buffers[0])) std::swap(buffers[0], buffers[1]);
  std::shared_ptr<Buffer>& buffer = buffers[0];
  if (!is_unshared(buffer) || buffer->size() < bytes || buffer->size() / 2 > bytes) {
    renew(buffer, memory, bytes);
  }
  return buffer;
}

size_t Workspace::bytes() const {
  size_t total = 0;
  for (const auto& arena : arenas_) total += arena ? arena->size() : 0;
  return total;
}

void Workspace::reserve(std::span<const size_t> bytes) {
  for (size_t memory = 0; memory < bytes.size(); ++memory) {
    if (arenas_[memory] && arenas_[memory]->size() >= bytes[memory]) continue;
    ++generation_;
    renew(arenas_[memory], memory, bytes[memory]);
  }
}

Queue* Workspace::queue(size_t memory) {
  if (memory != host_memory && !queues_[memory]) {
    queues_[memory] = backends_[memory - 1]->open_queue();
  }
  return queues_[memory].get();
}

void Workspace::finish() {
  std::exception_ptr failure;
  for (const auto& queue : queues_) {
    try {
      if (queue) queue->finish();
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void Workspace::clear() {
  std::ranges::fill(queues_, nullptr);
  std::ranges::fill(arenas_, nullptr);
  held_ = 0;
  ++generation_;
}

}  // namespace whimbrel
