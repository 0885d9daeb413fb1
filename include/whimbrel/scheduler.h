#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>

#include "whimbrel/error.h"
#include "whimbrel/model.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// While all three wait, requests start in the ratio 12 : 3 : 1, so none starves.
enum class Priority : uint8_t { high, normal, low };

/// What a request gives if it was cancelled before it started.
class Cancelled : public Error {
 public:
  Cancelled() : Error(ErrorCode::limit, "the request was cancelled") {}
  ~Cancelled() override;
};

/// What a request gives if it had not started by its deadline.
class Expired : public Error {
 public:
  Expired() : Error(ErrorCode::limit, "the request did not start before its deadline") {}
  ~Expired() override;
};

struct SchedulerOptions {
  /// How many requests run at once. 0 means as many as the process may use processors.
  int workers = 0;
  /// How many may wait.
  size_t capacity = 256;
};

struct RequestOptions {
  Priority priority = Priority::normal;
  /// The latest time for it to start. One that has started always finishes.
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  /// Whether `submit` waits for room in a full queue, until the deadline. Otherwise, and always in
  /// a callback, a full queue is an error with the code `limit`.
  bool waits = true;
  /// Called on the worker just before the run. False cancels the request.
  std::function<bool()> on_start{};
};

/// Runs requests for any stateless models on threads of its own. All its functions may be called
/// from any thread.
class Scheduler {
 public:
  using RequestId = uint64_t;
  /// Gets a future that is ready. It is called exactly once: on a thread of the scheduler, or by
  /// the call that ends a request which never started.
  using Callback = std::function<void(std::future<Outputs>)>;

  struct Ticket {
    RequestId id;
    std::future<Outputs> outputs;
  };

  explicit Scheduler(const SchedulerOptions& options = {});
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  /// Finishes all requests, as `shutdown` does.
  ~Scheduler();

  /// Copies the inputs that are on the host, so the caller may use its buffers again at once.
  Ticket submit(const Model& model, Feed inputs, RequestOptions options = {});
  RequestId submit(const Model& model, Feed inputs, RequestOptions options, Callback callback);

  /// False if the request has started or ended.
  bool cancel(RequestId id);
  /// How many requests have not started.
  size_t waiting() const;

  /// Takes no more requests, and returns when all have ended: those that wait are run, or else
  /// cancelled. Then throws the first exception that left a callback, if any did. From a callback,
  /// it does not wait.
  void shutdown(bool cancel_waiting = false);

 private:
  struct Workers;
  std::unique_ptr<Workers> workers_;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
