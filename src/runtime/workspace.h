#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "core/thread_pool.h"
#include "runtime/observer.h"
#include "runtime/placement.h"
#include "whimbrel/model.h"

namespace whimbrel {

/// What all the plans of one context share: an arena in each memory. Nothing lives in an arena
/// between segments, so they all start at its beginning, those of subgraphs too.
class Workspace {
 public:
  Workspace(Backends backends, ThreadPool& threads)
      : backends_(backends), threads_(threads), arenas_(backends.size() + 1) {}

  std::shared_ptr<Buffer> allocate(size_t memory, size_t bytes) const;

  /// Grows the arenas to at least these sizes.
  void reserve(std::span<const size_t> bytes);
  Buffer& arena(size_t memory) const { return *arenas_[memory]; }
  size_t bytes() const;
  /// Changes whenever an arena moves.
  size_t generation() const { return generation_; }

  ThreadPool& threads() const { return threads_; }

  Observer observer;

 private:
  Backends backends_;
  ThreadPool& threads_;
  std::vector<std::shared_ptr<Buffer>> arenas_;
  size_t generation_ = 1;
};

}  // namespace whimbrel
