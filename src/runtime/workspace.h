#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "core/thread_pool.h"
#include "runtime/observer.h"
#include "runtime/placement.h"
#include "whimbrel/model.h"

namespace whimbrel {

/// Where a context gets its memory, and how much it may hold.
struct MemoryRules {
  Allocator allocator;
  size_t limit = 0;
};

bool is_unshared(const std::shared_ptr<Buffer>& buffer);

/// What all the plans of one context share: an arena in each memory, and a queue on each device.
/// Nothing lives in an arena between segments, so they all start at its beginning, those of
/// subgraphs too.
class Workspace {
 public:
  Workspace(Backends backends, ThreadPool& threads, const MemoryRules& rules)
      : backends_(backends),
        threads_(threads),
        rules_(rules),
        arenas_(backends.size() + 1),
        queues_(backends.size() + 1) {}

  /// Lets go of a buffer that the context holds, if any, and puts a new one in its place.
  void renew(std::shared_ptr<Buffer>& buffer, size_t memory, size_t bytes);

  /// Two, because the last run's result may still be in use, as state is.
  using Spares = std::array<std::shared_ptr<Buffer>, 2>;
  /// One of them that nothing else holds, renewed if its size is far off.
  std::shared_ptr<Buffer> recycle(Spares& buffers, size_t memory, size_t bytes);

  /// Grows the arenas to at least these sizes.
  void reserve(std::span<const size_t> bytes);
  Buffer& arena(size_t memory) const { return *arenas_[memory]; }
  /// Of the arenas.
  size_t bytes() const;
  /// Of all that `renew` has handed out and not taken back.
  size_t held_bytes() const { return held_; }
  /// Changes whenever an arena moves.
  size_t generation() const { return generation_; }

  /// Null for the host's memory.
  Queue* queue(size_t memory);
  /// Waits for every device, and then throws the first failure that one reports.
  void finish();

  /// Frees the arenas and the queues. The caller lets go of all other buffers.
  void clear();

  ThreadPool& threads() const { return threads_; }

  Observer observer;

 private:
  std::shared_ptr<Buffer> allocate_on_host(size_t bytes, bool is_arena) const;

  Backends backends_;
  ThreadPool& threads_;
  const MemoryRules& rules_;
  std::vector<std::shared_ptr<Buffer>> arenas_;
  std::vector<std::unique_ptr<Queue>> queues_;
  size_t held_ = 0;
  size_t generation_ = 1;
};

}  // namespace whimbrel
