#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace whimbrel {

/// Runs the pieces of a loop on the calling thread and on helpers.
///
/// Helpers start on first use, sleep when idle, and start afresh in a forked child. Any number of
/// threads may call at once: whoever finds the helpers taken works alone.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `body(piece, thread)` for each piece in [0, count), where `thread` is below `size()` and
  /// tells apart the calls that may overlap. `body` must not throw. Each thread starts on its own
  /// stretch of the pieces, so that successive loops over the same data find it in their caches.
  template <class Body>
  void for_each(int64_t count, const Body& body) {
    run({count, &body, [](const void* closure, int64_t piece, int thread) noexcept {
           (*static_cast<const Body*>(closure))(piece, thread);
         }});
  }

  /// Marks the end of a run. If runs have been coming seldom, the helpers sleep at once.
  void pause();

 private:
  struct Loop {
    int64_t count = 0;
    const void* closure = nullptr;
    void (*call)(const void* closure, int64_t piece, int thread) = nullptr;
  };
  class Crew;

  void run(const Loop& loop);
  void forget_parents_crew();

  int size_;
  std::atomic<bool> taken_ = false;
  std::unique_ptr<Crew> crew_;
};

}  // namespace whimbrel
