#pragma once

// What holders of threads need: a forked child has none of its parent's.

#include <memory>
#include <string_view>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include <unistd.h>

#include "core/check.h"

namespace whimbrel {

/// Owns an object that has threads. A forked child can neither use nor destroy it.
template <class T>
class InThisProcess {
 public:
  explicit InThisProcess(std::shared_ptr<T> object)
      : object_(std::make_unique<std::shared_ptr<T>>(std::move(object))) {}
  InThisProcess(const InThisProcess&) = delete;
  InThisProcess& operator=(const InThisProcess&) = delete;
  ~InThisProcess() {
    if (is_inherited()) std::ignore = object_.release();
  }

  bool is_inherited() const { return process_ != getpid(); }

  const std::shared_ptr<T>& operator->() const { return get(); }
  const std::shared_ptr<T>& get() const {
    require(!is_inherited(), "a stream or scheduler does not survive a fork: make a new one");
    return *object_;
  }

 private:
  std::unique_ptr<std::shared_ptr<T>> object_;
  pid_t process_ = getpid();
};

template <class Body>
std::thread start_thread(Body body) {
  try {
    return std::thread(std::move(body));
  } catch (const std::system_error& error) {
    fail(ErrorCode::limit, "cannot start a thread: {}", error.what());
  }
}

}  // namespace whimbrel
