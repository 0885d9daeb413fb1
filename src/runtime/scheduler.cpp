// The caller's code may use the scheduler, or wait for a lock of its own such as Python's. So no
// callback runs, and no request dies, while the scheduler's lock is held.

#include "whimbrel/scheduler.h"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "core/process.h"
#include "core/processors.h"
#include "runtime/interface.h"
#include "runtime/request_queue.h"

namespace whimbrel {
namespace {

using Clock = std::chrono::steady_clock;
using Lock = std::unique_lock<std::mutex>;

Tensor own_copy(const Tensor& tensor) {
  return tensor && tensor.buffer()->host() != nullptr ? tensor.clone() : tensor;
}

Datum own_copy(const Datum& datum) {
  if (!datum.is_sequence()) return datum.empty() ? datum : own_copy(datum.tensor());
  Sequence copies;
  for (const Tensor& tensor : datum.sequence()) copies.push_back(own_copy(tensor));
  return copies;
}

// What the threads share. Each keeps it alive, because a callback may destroy the Scheduler.
class Dispatcher {
 public:
  explicit Dispatcher(size_t capacity) : capacity_(capacity) {}

  template <class Job>
  static void start(const std::shared_ptr<Dispatcher>& self, Job job) {
    const Lock lock(self->mutex_);
    start_thread([self, job] {
      serving_ = self.get();
      std::invoke(job, *self);
      const Lock ending(self->mutex_);
      --self->threads_;
      self->ended_.notify_all();
    }).detach();
    ++self->threads_;
  }

  RequestQueue::Id submit(Request request) {
    Lock lock(mutex_);
    const auto has_room = [&] { return is_closed_ || queue_.size() < capacity_; };
    const bool waits = request.options.waits && serving_ != this;
    if (waits)
      room_.wait_until(lock, request.options.deadline.value_or(Clock::time_point::max()), has_room);
    require(!is_closed_, "the scheduler is shut down");
    const RequestQueue::Id id = ++last_id_;
    if (has_room()) {
      if (request.options.deadline) deadlines_.notify_one();
      queue_.add(id, std::move(request));
      work_.notify_one();
    } else if (waits) {
      drop<Expired>(std::move(request), lock);
    } else {
      fail(ErrorCode::limit, "the queue is full: {} requests are waiting", capacity_);
    }
    return id;
  }

  bool cancel(RequestQueue::Id id) {
    Lock lock(mutex_);
    std::optional<Request> request = queue_.take(id);
    if (request) drop<Cancelled>(std::move(*request), lock);
    return request.has_value();
  }

  size_t waiting() {
    const Lock lock(mutex_);
    return queue_.size();
  }

  // Gives what has left a callback.
  std::exception_ptr shutdown(bool cancel_waiting) {
    Lock lock(mutex_);
    is_closed_ = true;
    is_cancelling_ |= cancel_waiting;
    for (auto* condition : {&work_, &room_, &deadlines_}) condition->notify_all();
    while (auto request = cancel_waiting ? queue_.take_next() : std::nullopt) {
      drop<Cancelled>(std::move(*request), lock);
    }
    if (serving_ != this) ended_.wait(lock, [&] { return threads_ == 0; });
    return std::exchange(callback_failure_, nullptr);
  }

  void run_requests() {
    for (Lock lock(mutex_);;) {
      work_.wait(lock, [&] { return is_closed_ || queue_.size() > 0; });
      std::optional<Request> next = queue_.take_next();
      if (!next) return;
      end(std::move(*next), lock, [is_cancelled = is_cancelling_](const Request& request) {
        const RequestOptions& options = request.options;
        if (options.deadline && Clock::now() > *options.deadline) throw Expired();
        if (is_cancelled || (options.on_start && !options.on_start())) throw Cancelled();
        return request.model.run(named_inputs(request.inputs));
      });
    }
  }

  // Ends requests at their deadlines, even while every worker is busy.
  void watch_deadlines() {
    for (Lock lock(mutex_); !is_closed_ || queue_.size() > 0;) {
      const auto first = queue_.first_deadline();
      if (first && Clock::now() >= first->first) {
        drop<Expired>(queue_.take(first->second).value(), lock);
      } else {
        deadlines_.wait_until(lock, first ? first->first : Clock::time_point::max());
      }
    }
  }

 private:
  // Hands the callback what `body` gives or throws, without the lock.
  template <class Body>
  void end(Request&& taken, Lock& lock, const Body& body) {
    std::optional<Request> request = std::move(taken);
    room_.notify_one();
    if (is_closed_) deadlines_.notify_one();
    lock.unlock();
    try {
      request->outputs.set_value(body(*request));
    } catch (...) {
      request->outputs.set_exception(std::current_exception());
    }
    std::exception_ptr failure;
    try {
      request->callback(request->outputs.get_future());
    } catch (...) {
      failure = std::current_exception();
    }
    request.reset();
    if (failure) keep_first(failure);
    failure = nullptr;
    lock.lock();
  }

  template <class Cause>
  void drop(Request&& request, Lock& lock) {
    end(std::move(request), lock, [](const Request& /*request*/) -> Outputs { throw Cause(); });
  }

  void keep_first(const std::exception_ptr& failure) {
    const Lock lock(mutex_);
    if (!callback_failure_) callback_failure_ = failure;
  }

  static inline thread_local const Dispatcher* serving_ = nullptr;

  const size_t capacity_;
  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable room_;
  std::condition_variable deadlines_;
  std::condition_variable ended_;
  RequestQueue queue_;
  RequestQueue::Id last_id_ = 0;
  int threads_ = 0;
  bool is_closed_ = false;
  bool is_cancelling_ = false;
  std::exception_ptr callback_failure_;
};

}  // namespace

Cancelled::~Cancelled() = default;
Expired::~Expired() = default;

struct Scheduler::Workers {
  explicit Workers(size_t capacity) : dispatcher(std::make_shared<Dispatcher>(capacity)) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() {
    if (!dispatcher.is_inherited()) dispatcher->shutdown(false);
  }

  InThisProcess<Dispatcher> dispatcher;
};

Scheduler::Scheduler(const SchedulerOptions& options)
    : workers_(std::make_unique<Workers>(options.capacity)) {
  constexpr int max_workers = 1024;
  require(options.workers >= 0 && options.workers <= max_workers,
          "workers must lie between 0 and {}, but is {}", max_workers, options.workers);
  require(options.capacity > 0, "the capacity must be at least 1");
  const std::shared_ptr<Dispatcher>& dispatcher = workers_->dispatcher.get();
  const int count = options.workers > 0 ? options.workers : usable_processors();
  for (int i = 0; i < count; ++i) Dispatcher::start(dispatcher, &Dispatcher::run_requests);
  Dispatcher::start(dispatcher, &Dispatcher::watch_deadlines);
}

Scheduler::~Scheduler() = default;

Scheduler::Ticket Scheduler::submit(const Model& model, Feed inputs, RequestOptions options) {
  auto promise = std::make_shared<std::promise<Outputs>>();
  std::future<Outputs> outputs = promise->get_future();
  const auto forward = [promise](std::future<Outputs> ready) {
    try {
      promise->set_value(ready.get());
    } catch (...) {
      promise->set_exception(std::current_exception());
    }
  };
  return {submit(model, std::move(inputs), std::move(options), forward), std::move(outputs)};
}

Scheduler::RequestId Scheduler::submit(const Model& model, Feed inputs, RequestOptions options,
                                       Callback callback) {
  require(static_cast<bool>(callback), "a request needs a callback");
  require(model.states().empty(), "a scheduler runs only models without state: use a context");
  for (auto& [name, datum] : inputs) datum = own_copy(datum);
  return workers_->dispatcher->submit(
      {model, std::move(inputs), std::move(options), std::move(callback)});
}

bool Scheduler::cancel(RequestId id) { return workers_->dispatcher->cancel(id); }
size_t Scheduler::waiting() const { return workers_->dispatcher->waiting(); }

void Scheduler::shutdown(bool cancel_waiting) {
  if (workers_->dispatcher.is_inherited()) return;
  if (const std::exception_ptr failure = workers_->dispatcher->shutdown(cancel_waiting))
    std::rethrow_exception(failure);
}

}  // namespace whimbrel
