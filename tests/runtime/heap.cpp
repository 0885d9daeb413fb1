#include "runtime/heap.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

#include <malloc.h>

namespace whimbrel::test {

constinit Heap heap;

namespace {

void* allocate(size_t bytes, size_t alignment) {
  const int64_t number = heap.allocations++;
  void* memory = nullptr;
  if ((number >= heap.first_to_fail && number <= heap.last_to_fail) ||
      posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), bytes) != 0) {
    throw std::bad_alloc();
  }
  heap.live_bytes += static_cast<int64_t>(malloc_usable_size(memory));
  return memory;
}

void release(void* memory) {
  heap.live_bytes -= static_cast<int64_t>(malloc_usable_size(memory));
  std::free(memory);
}

}  // namespace
}  // namespace whimbrel::test

using whimbrel::test::allocate;
using whimbrel::test::release;

void* operator new(size_t bytes) { return allocate(bytes, 1); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return allocate(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { release(memory); }

// The standard library's own forms call those above, but a sanitizer's do not.
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept try {
  return operator new(bytes);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void* operator new[](size_t bytes) { return operator new(bytes); }
void* operator new[](size_t bytes, const std::nothrow_t& tag) noexcept {
  return operator new(bytes, tag);
}
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  release(memory);
}
void operator delete[](void* memory) noexcept { release(memory); }
void operator delete[](void* memory, size_t /*bytes*/) noexcept { release(memory); }
