#include "whimbrel/buffer.h"

#include <algorithm>
#include <cstdint>
#include <new>
#include <utility>

#include "core/check.h"
#include "core/limit_checks.h"
#include "core/pages.h"

namespace whimbrel {
namespace {

constexpr size_t alignment = 64;

std::byte* aligned(std::byte* block) {
  return block + -reinterpret_cast<uintptr_t>(block) % alignment;
}

struct Block {
  // What the heap and a tensor add counts too, or a great many tiny ones would go unnoticed.
  static constexpr size_t overhead = 256;

  explicit Block(size_t bytes)
      : claim(std::max(bytes, bytes + overhead)),
        memory(new(std::nothrow) std::byte[bytes + alignment - 1]) {
    if (!memory) fail(ErrorCode::limit, "out of memory: could not get {} bytes", bytes);
  }

  MemoryClaim claim;
  std::unique_ptr<std::byte[]> memory;
};

// Aligns by itself, because the heap's aligned allocation takes several times as long as its usual.
class HeapBuffer final : Block, public Buffer {
 public:
  explicit HeapBuffer(size_t bytes) : Block(bytes), Buffer(aligned(memory.get()), bytes) {
    prefer_huge_pages({host(), bytes});
  }
};

class BorrowedBuffer final : public Buffer {
 public:
  BorrowedBuffer(std::span<std::byte> memory, std::shared_ptr<const void> owner)
      // An empty span may be null, but a null host pointer means a device.
      : Buffer(memory.empty() ? nothing_ : memory.data(), memory.size()),
        owner_(std::move(owner)) {}

 private:
  alignas(std::max_align_t) std::byte nothing_[1]{};
  std::shared_ptr<const void> owner_;
};

}  // namespace

std::shared_ptr<Buffer> Buffer::allocate(size_t bytes) {
  if (std::shared_ptr<Buffer> passing = PassingWeights::allocate(bytes)) return passing;
  return std::make_shared<HeapBuffer>(bytes);
}

std::shared_ptr<Buffer> Buffer::borrow(std::span<std::byte> memory,
                                       std::shared_ptr<const void> owner) {
  return std::make_shared<BorrowedBuffer>(memory, std::move(owner));
}

Buffer::~Buffer() = default;

void Buffer::read(size_t offset, std::span<std::byte> to) const {
  std::copy_n(host_ + offset, to.size(), to.data());
}

void Buffer::write(size_t offset, std::span<const std::byte> from) {
  std::copy_n(from.data(), from.size(), host_ + offset);
}

}  // namespace whimbrel
