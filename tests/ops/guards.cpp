#include "ops/guards.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

#include <sys/mman.h>
#include <unistd.h>

#include "core/strides.h"

namespace whimbrel::test {
namespace {

constexpr size_t guard_bytes = 256;
constexpr int nan_byte = 0xff;  // in every floating-point type
constexpr int canary_byte = 0xa5;

std::atomic<size_t> overruns = 0;

// A block is: its size, a canary, the caller's bytes, a canary.
constexpr size_t lead = 2 * guard_bytes;

void* allocate_guarded(size_t size) {
  void* block = nullptr;
  if (posix_memalign(&block, lead, lead + size + guard_bytes) != 0) return nullptr;
  std::memcpy(block, &size, sizeof size);
  std::byte* data = static_cast<std::byte*>(block) + lead;
  std::memset(data - guard_bytes, canary_byte, guard_bytes);
  std::memset(data, nan_byte, size);
  std::memset(data + size, canary_byte, guard_bytes);
  return data;
}

bool is_intact(const std::byte* canary) {
  return *canary == std::byte{canary_byte} && std::memcmp(canary, canary + 1, guard_bytes - 1) == 0;
}

void free_guarded(void* pointer) {
  if (pointer == nullptr) return;
  auto* data = static_cast<std::byte*>(pointer);
  std::byte* block = data - lead;
  size_t size = 0;
  std::memcpy(&size, block, sizeof size);
  if (!is_intact(data - guard_bytes) || !is_intact(data + size)) ++overruns;
  std::free(block);
}

}  // namespace

Tensor before_unreadable_page(const Tensor& tensor) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const size_t readable = round_up(static_cast<int64_t>(tensor.byte_size()), page);
  const size_t total = readable + page;
  void* pages = mmap(nullptr, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(pages != MAP_FAILED, "could not map {} bytes", total);
  const std::shared_ptr<void> owner(pages, [total](void* start) { munmap(start, total); });
  std::byte* end = static_cast<std::byte*>(pages) + readable;
  std::memcpy(end - tensor.byte_size(), tensor.bytes().data(), tensor.byte_size());
  require(mprotect(pages, total, PROT_READ) == 0 && mprotect(end, page, PROT_NONE) == 0,
          "could not protect the pages");
  return Tensor::borrow(tensor.dtype(), tensor.shape(), end - tensor.byte_size(), owner);
}

Tensor among_nans(const Tensor& tensor) {
  const size_t offset = guard_bytes + size_of(tensor.dtype());
  Tensor copy(tensor.dtype(), tensor.shape(),
              Buffer::allocate(offset + tensor.byte_size() + guard_bytes), offset);
  std::memcpy(copy.bytes().data(), tensor.bytes().data(), tensor.byte_size());
  return copy;
}

size_t take_overrun_count() { return overruns.exchange(0); }

}  // namespace whimbrel::test

// Only buffers come here. They ask for 63 bytes to spare, which an aligned block does not need.
void* operator new[](size_t size, const std::nothrow_t&) noexcept {
  return whimbrel::test::allocate_guarded(size - 63);
}

void* operator new[](size_t size) {
  void* data = whimbrel::test::allocate_guarded(size);
  if (data == nullptr) throw std::bad_alloc();
  return data;
}

void operator delete[](void* data) noexcept { whimbrel::test::free_guarded(data); }

void operator delete[](void* data, size_t /*size*/) noexcept { whimbrel::test::free_guarded(data); }
