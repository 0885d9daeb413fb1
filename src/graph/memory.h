#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <vector>

#include "whimbrel/buffer.h"

namespace whimbrel {

/// Hands out memory in order, and frees it all at once. A small graph's comes from the heap. The
/// rest lies on huge pages, since getting small ones would take a tenth of the time that loading
/// does.
class GraphMemory final : public std::pmr::memory_resource {
 private:
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* /*block*/, size_t /*bytes*/, size_t /*alignment*/) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
  void add_chunk(size_t least_bytes);

  std::vector<std::shared_ptr<Buffer>> chunks_;
  void* next_ = nullptr;
  size_t room_ = 0;
};

}  // namespace whimbrel
