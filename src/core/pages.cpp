#include "core/pages.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include <sys/mman.h>

#include "core/check.h"
#include "core/limit_checks.h"
#include "core/strides.h"

namespace whimbrel {
namespace {

thread_local PassingWeights* innermost = nullptr;

struct Mapping {
  Mapping(size_t bytes, size_t claimed)
      : claim(claimed),
        length(bytes + huge_page_bytes),
        start(mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (start == MAP_FAILED) fail(ErrorCode::limit, "out of memory: could not get {} bytes", bytes);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(start, length); }

  std::byte* first_huge_page() const {
    return static_cast<std::byte*>(start) + -reinterpret_cast<uintptr_t>(start) % huge_page_bytes;
  }

  MemoryClaim claim;
  size_t length;
  void* start;
};

struct Pages final : Mapping, Buffer {
  Pages(size_t bytes, size_t claimed) : Mapping(bytes, claimed), Buffer(first_huge_page(), bytes) {
    prefer_huge_pages({host(), bytes});
  }
};

}  // namespace

std::shared_ptr<Buffer> allocate_pages(size_t bytes) {
  return std::make_shared<Pages>(bytes, bytes);
}

std::shared_ptr<Buffer> reserve_pages(size_t bytes) { return std::make_shared<Pages>(bytes, 0); }

void claim_pages(Buffer& reserved, size_t bytes) { static_cast<Pages&>(reserved).claim.add(bytes); }

void prefer_huge_pages(std::span<std::byte> memory) {
  void* start = memory.data();
  size_t bytes = memory.size();
  if (std::align(huge_page_bytes, huge_page_bytes, start, bytes) == nullptr) return;
  madvise(start, bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
}

class PageRun : public std::enable_shared_from_this<PageRun> {
 public:
  explicit PageRun(size_t capacity)
      : pages_(reserve_pages(round_up(capacity, huge_page_bytes))),
        users_(pages_->size() / huge_page_bytes) {}

  size_t room() const { return pages_->size() - used_; }

  std::shared_ptr<Buffer> allocate(size_t bytes, std::shared_ptr<MemoryClaim> claim = {}) {
    const size_t offset = std::exchange(used_, round_up(used_ + bytes, 64));
    count_users(offset, bytes, 1);
    const auto give_back = [self = shared_from_this(), claim = std::move(claim), offset, bytes](
                               const void* /*nothing*/) { self->count_users(offset, bytes, -1); };
    return Buffer::borrow({pages_->host() + offset, bytes}, {nullptr, give_back});
  }

 private:
  void count_users(size_t offset, size_t bytes, int change) {
    const std::scoped_lock lock(mutex_);
    for (size_t page = offset / huge_page_bytes; page * huge_page_bytes < offset + bytes; ++page) {
      users_[page] += change;
      if (users_[page] > 0) continue;
      madvise(pages_->host() + page * huge_page_bytes, huge_page_bytes, MADV_DONTNEED);
    }
  }

  std::shared_ptr<Buffer> pages_;
  size_t used_ = 0;
  std::mutex mutex_;        // buffers die on any thread
  std::vector<int> users_;  // by page
};

PassingWeights::PassingWeights() : outer_(std::exchange(innermost, this)) {}

PassingWeights::~PassingWeights() { innermost = outer_; }

std::shared_ptr<Buffer> PassingWeights::allocate(size_t bytes) {
  // Small ones, such as biases, mostly stay, and each would hold on to a whole page.
  constexpr size_t least_bytes = size_t{32} << 10;
  // A huge page costs about as much as 32 small ones.
  constexpr size_t least_total = size_t{128} << 10;
  constexpr size_t usual_run = 32 * huge_page_bytes;
  if (bytes < least_bytes || innermost == nullptr) return nullptr;
  PassingWeights& self = *innermost;
  self.asked_ += bytes;
  if (self.asked_ < least_total) return nullptr;
  auto claim = std::make_shared<MemoryClaim>(bytes);
  const size_t needed = round_up(bytes, 64) + 1;
  if (!self.run_ || self.run_->room() < needed) {
    self.run_ = std::make_shared<PageRun>(std::max(needed, usual_run));
  }
  std::shared_ptr<Buffer> buffer = self.run_->allocate(bytes, std::move(claim));
  self.bookmark_ = self.run_->allocate(1);
  return buffer;
}

}  // namespace whimbrel
