#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <unordered_map>
#include <utility>

namespace whimbrel {

/// What a walk has found for each term of an expression, by the term's identity. Expressions are
/// walked whenever a node is inferred, and for one of the usual size this allocates nothing.
template <class T>
class TermMap {
 public:
  /// Null if the term has not been seen.
  const T* find(const void* term) const {
    const auto known = found_.find(term);
    return known != found_.end() ? &known->second : nullptr;
  }
  const T& add(const void* term, T result) {  // NOLINT(performance-unnecessary-value-param)
    return found_.emplace(term, std::move(result)).first->second;
  }

 private:
  std::array<std::byte, 2048> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::unordered_map<const void*, T> found_{&memory_};
};

}  // namespace whimbrel
