#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "whimbrel/buffer.h"

namespace whimbrel {

inline constexpr size_t huge_page_bytes = size_t{2} << 20;

/// Memory straight from the system, which gets it back as soon as the buffer dies. It lies on huge
/// pages where the system grants them. For arenas and weights: slow to get, but quick to stream.
std::shared_ptr<Buffer> allocate_pages(size_t bytes);

/// Asks for huge pages wherever they fit into this memory. One costs far less to get than its worth
/// in small ones.
void prefer_huge_pages(std::span<std::byte> memory);

/// Lays buffers one after another on huge pages, and gives each page back when all on it have died.
/// For weights as they are read, most of which are soon replaced.
class PageRun : public std::enable_shared_from_this<PageRun> {
 public:
  explicit PageRun(size_t capacity);

  /// Null if there is no room left.
  std::shared_ptr<Buffer> allocate(size_t bytes);

 private:
  void count_users(size_t offset, size_t bytes, int change);

  std::shared_ptr<Buffer> pages_;
  std::mutex mutex_;
  size_t used_ = 0;
  std::vector<int> users_;  // by page
};

}  // namespace whimbrel
