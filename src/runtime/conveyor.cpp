#include "runtime/conveyor.h"

#include <algorithm>
#include <utility>

namespace whimbrel {

Conveyor::Conveyor(Source source, size_t ahead, Work work, int workers)
    : source_(std::move(source)), ahead_(ahead), work_(std::move(work)) {
  threads_.reserve(workers + 1);
  try {
    for (int i = 0; i < workers; ++i) threads_.push_back(start_thread([this] { work_on_items(); }));
    threads_.push_back(start_thread([this] { read_items(); }));
  } catch (...) {
    stop();
    throw;
  }
}

void Conveyor::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Conveyor::read_items() {
  std::unique_lock lock(mutex_);
  while (!has_ended_) {
    changed_.wait(lock, [&] { return is_stopping_ || places_.size() < ahead_; });
    if (is_stopping_) return;
    lock.unlock();
    std::optional<Place> place;
    try {
      if (std::optional<Feed> inputs = source_()) {
        place = {.item = {std::move(*inputs)}, .stage = work_ ? Stage::read : Stage::done};
      }
    } catch (...) {
      place = {.failure = std::current_exception(), .stage = Stage::done};
    }
    lock.lock();
    try {
      if (place) places_.push_back(std::move(*place));
    } catch (...) {
      last_failure_ = std::current_exception();
    }
    has_ended_ = !place || last_failure_;
    changed_.notify_all();
  }
}

void Conveyor::work_on_items() {
  const auto first_read = [&] { return std::ranges::find(places_, Stage::read, &Place::stage); };
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock,
                  [&] { return is_stopping_ || has_ended_ || first_read() != places_.end(); });
    if (is_stopping_ || first_read() == places_.end()) return;
    Place& place = *first_read();
    place.stage = Stage::taken;
    lock.unlock();
    try {
      work_(place.item);
    } catch (...) {
      place.failure = std::current_exception();
    }
    lock.lock();
    place.stage = Stage::done;
    changed_.notify_all();
  }
}

std::optional<Conveyor::Item> Conveyor::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(
      lock, [&] { return places_.empty() ? has_ended_ : places_.front().stage == Stage::done; });
  if (places_.empty() && last_failure_) std::rethrow_exception(std::exchange(last_failure_, {}));
  if (places_.empty()) return std::nullopt;
  Place place = std::move(places_.front());
  places_.pop_front();
  lock.unlock();
  changed_.notify_all();
  if (place.failure) std::rethrow_exception(place.failure);
  return std::move(place.item);
}

}  // namespace whimbrel
