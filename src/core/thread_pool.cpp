// A run makes a loop every few microseconds, so helpers spin between loops, but only briefly. The
// caller waits only for helpers that have joined its loop, never for one that is asleep or
// descheduled: it takes that helper's pieces instead.

#include "core/thread_pool.h"

#include <chrono>
#include <climits>
#include <exception>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/denormals.h"
#include "core/scope_exit.h"

namespace whimbrel {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds longest_spin{300};

// How many forks lie between this process and the one that first asked.
unsigned fork_depth() {
  static unsigned depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

// Whether `done` came true within the time that a thread may spin.
template <class Condition>
bool spin_until(const Condition& done) {
  for (Clock::time_point deadline{};;) {
    for (int i = 0; i < 64; ++i) {
      if (done()) return true;
#ifdef __x86_64__
      _mm_pause();
#else
      asm volatile("isb");
#endif
    }
    const auto now = Clock::now();
    if (deadline == decltype(deadline){}) deadline = now + longest_spin;
    if (now > deadline) return false;
  }
}

// std::atomic::wait shares waiter counts across the process, which a fork leaves stale.
void futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

}  // namespace

class ThreadPool::Crew {
 public:
  explicit Crew(int size) : stretches_(size) {
    helpers_.reserve(size);
    try {
      for (int thread = 1; thread < size; ++thread)
        helpers_.emplace_back(&Crew::help, this, thread);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The system has no more threads, or no memory. Those that exist take the others' pieces.
    }
  }

  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  ~Crew() {
    stopping_ = true;
    announce(next_loop);
    for (std::thread& helper : helpers_) helper.join();
  }

  bool is_from_this_process() const { return fork_depth_ == fork_depth(); }

  void run(const Loop& loop) {
    if (paused_at_) {
      had_long_pause_ = Clock::now() - *std::exchange(paused_at_, {}) > longest_spin;
      is_resting_.store(false, std::memory_order_relaxed);
    }
    loop_ = loop;
    const auto size = std::ssize(stretches_);
    for (int64_t thread = 0; thread < size; ++thread) {
      stretches_[thread].next.store(loop.count * thread / size, std::memory_order_relaxed);
      stretches_[thread].end = loop.count * (thread + 1) / size;
    }
    announce(next_loop | open);
    work(0);
    state_.fetch_and(~open);
    while (!spin_until([&] { return (state_.load() & joined) == 0; })) std::this_thread::yield();
  }

  void pause() {
    if (paused_at_) return;
    paused_at_ = Clock::now();
    if (had_long_pause_) is_resting_.store(true, std::memory_order_relaxed);
  }

 private:
  // The fields of `state_`: how many helpers are in the loop, whether more may join, its number.
  static constexpr uint32_t joined = 0xffff;
  static constexpr uint32_t open = 1 << 16;
  static constexpr uint32_t next_loop = 1 << 17;

  struct alignas(64) Stretch {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  void announce(uint32_t change) {
    state_ += change;
    if (sleepers_ > 0) futex(state_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  void work(int thread) {
    for (size_t i = 0; i < stretches_.size(); ++i) {
      Stretch& stretch = stretches_[(thread + i) % stretches_.size()];
      while (stretch.next.load(std::memory_order_relaxed) < stretch.end) {
        const int64_t piece = stretch.next.fetch_add(1, std::memory_order_relaxed);
        if (piece < stretch.end) loop_.call(loop_.closure, piece, thread);
      }
    }
  }

  void help(int thread) {
    const FlushDenormals flush;
    for (uint32_t seen = 0; !stopping_;) {
      uint32_t state = 0;
      const auto has_news = [&] {
        return (state = state_.load()) / next_loop != seen || stopping_;
      };
      spin_until([&] { return has_news() || is_resting_.load(std::memory_order_relaxed); });
      if (!has_news()) {
        ++sleepers_;
        futex(state_, FUTEX_WAIT_PRIVATE, state);
        --sleepers_;
        continue;
      }
      if ((state & open) != 0) {
        if (!state_.compare_exchange_weak(state, state + 1)) continue;
        work(thread);
        --state_;
      }
      seen = state / next_loop;
    }
  }

  alignas(64) std::atomic<uint32_t> state_ = 0;
  Loop loop_;
  alignas(64) std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> is_resting_ = false;
  std::optional<Clock::time_point> paused_at_;
  bool had_long_pause_ = false;
  unsigned fork_depth_ = fork_depth();
  std::vector<Stretch> stretches_;
  std::vector<std::thread> helpers_;
};

ThreadPool::ThreadPool(int threads) : size_(threads) {}

ThreadPool::~ThreadPool() { forget_parents_crew(); }

// Its threads do not exist here, so it can be neither used nor joined.
void ThreadPool::forget_parents_crew() {
  if (crew_ && !crew_->is_from_this_process()) std::ignore = crew_.release();
}

void ThreadPool::pause() {
  if (size_ == 1 || taken_.exchange(true, std::memory_order_acquire)) return;
  forget_parents_crew();
  if (crew_) crew_->pause();
  taken_.store(false, std::memory_order_release);
}

void ThreadPool::run(const Loop& loop) {
  if (size_ == 1 || loop.count <= 1 || taken_.exchange(true, std::memory_order_acquire)) {
    for (int64_t piece = 0; piece < loop.count; ++piece) loop.call(loop.closure, piece, 0);
    return;
  }
  const ScopeExit give_back([&] { taken_.store(false, std::memory_order_release); });
  forget_parents_crew();
  if (!crew_) crew_ = std::make_unique<Crew>(size_);
  crew_->run(loop);
}

}  // namespace whimbrel
