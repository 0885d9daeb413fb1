#include "whimbrel/buffer.h"

#include <algorithm>
#include <new>
#include <utility>

#include "core/check.h"
#include "core/pages.h"

namespace whimbrel {
namespace {

constexpr std::align_val_t alignment{64};

class HeapBuffer final : public Buffer {
 public:
  explicit HeapBuffer(size_t bytes)
      : Buffer(static_cast<std::byte*>(::operator new(bytes, alignment, std::nothrow)), bytes) {
    if (host() == nullptr) fail(ErrorCode::limit, "out of memory: could not get {} bytes", bytes);
    prefer_huge_pages({host(), bytes});
  }
  ~HeapBuffer() override { ::operator delete(host(), alignment); }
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
