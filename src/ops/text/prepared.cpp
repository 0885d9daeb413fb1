#include "whimbrel/ops/text.h"

namespace whimbrel::text {

Prepared& Prepared::operator=(const Prepared& other) {
  if (this == &other) return *this;
  const std::scoped_lock lock(other.mutex_);
  value_ = other.value_;
  fingerprint_ = other.fingerprint_;
  is_current_ = false;
  return *this;
}

void Prepared::refresh(size_t fingerprint,
                       const std::function<std::shared_ptr<const void>()>& build) const {
  const std::scoped_lock lock(mutex_);
  if (!value_ || fingerprint != fingerprint_) {
    value_ = build();
    fingerprint_ = fingerprint;
  }
  is_current_.store(true, std::memory_order_release);
}

}  // namespace whimbrel::text
