#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>

namespace whimbrel {

/// Where the packed forms of one back end's weights lie, by the numbers that it gives them. A .whim
/// file stores them, and puts them back before the same graph is compiled in the same way.
class PackedWeights {
 public:
  using Forms = std::map<uint64_t, std::span<const std::byte>>;

  /// Null unless there is such a form of this size.
  const std::byte* find(uint64_t form, size_t bytes) const {
    const std::scoped_lock lock(mutex_);
    const auto found = forms_.find(form);
    return found != forms_.end() && found->second.size() == bytes ? found->second.data() : nullptr;
  }

  /// The bytes are aligned to 64, and stay as they are for as long as the back end lives.
  void add(uint64_t form, std::span<const std::byte> bytes) {
    const std::scoped_lock lock(mutex_);
    forms_[form] = bytes;
  }

  Forms all() const {
    const std::scoped_lock lock(mutex_);
    return forms_;
  }

 private:
  mutable std::mutex mutex_;  // a form may be packed when a plan first needs it
  Forms forms_;
};

}  // namespace whimbrel
