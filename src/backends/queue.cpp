#include <chrono>

#include "backends/backend.h"

namespace whimbrel {

void transfer(const Tensor& from, Tensor& to) {
  if (to.buffer()->host() != nullptr) {
    from.buffer()->read(from.offset(), to.bytes());
  } else {
    const Tensor on_host = from.buffer()->host() != nullptr ? from : from.clone();
    to.buffer()->write(to.offset(), on_host.bytes());
  }
}

double Queue::seconds_of(const std::function<void()>& enqueue) {
  finish();
  const auto start = std::chrono::steady_clock::now();
  enqueue();
  finish();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace whimbrel
