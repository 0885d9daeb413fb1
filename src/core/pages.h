#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "whimbrel/buffer.h"

namespace whimbrel {

inline constexpr size_t huge_page_bytes = size_t{2} << 20;

/// Memory straight from the system, which gets it back as soon as the buffer dies. It lies on huge
/// pages where the system grants them. For arenas and weights: slow to get, but quick to stream.
std::shared_ptr<Buffer> allocate_pages(size_t bytes);

/// The same for pages that are filled bit by bit, and may never be. They count towards the limit on
/// memory only as far as `claim_pages` is told.
std::shared_ptr<Buffer> reserve_pages(size_t bytes);
void claim_pages(Buffer& reserved, size_t bytes);

/// Asks for huge pages wherever they fit into this memory. One costs far less to get than its worth
/// in small ones.
void prefer_huge_pages(std::span<std::byte> memory);

class PageRun;

/// While one lives, the larger buffers that its thread allocates lie one after another on huge
/// pages, each of which is given back when all on it have died. For weights as they are read and
/// rewritten: most are soon replaced, and the heap would be slow to get their memory, and would
/// then keep it.
class PassingWeights {
 public:
  PassingWeights();
  PassingWeights(const PassingWeights&) = delete;
  PassingWeights& operator=(const PassingWeights&) = delete;
  ~PassingWeights();

  /// Null if the heap is to serve.
  static std::shared_ptr<Buffer> allocate(size_t bytes);

 private:
  PassingWeights* outer_;
  size_t asked_ = 0;
  std::shared_ptr<PageRun> run_;
  std::shared_ptr<Buffer> bookmark_;  // holds on to the page that the next buffer will start on
};

}  // namespace whimbrel
