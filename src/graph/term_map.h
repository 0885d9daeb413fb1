#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <utility>
#include <vector>

namespace whimbrel {

/// What a walk has found for each term of an expression, by the term's identity. Expressions are
/// walked whenever a node is inferred, and for one of the usual size this allocates nothing.
template <class T>
class TermMap {
 public:
  TermMap() { found_.reserve(usual_terms); }

  /// Null if the term has not been seen. It is valid until the next `add`.
  const T* find(const void* term) const {
    for (const Entry& entry : found_) {
      if (entry.first == term) return &entry.second;
    }
    return nullptr;
  }
  const T& add(const void* term, T result) {  // NOLINT(performance-unnecessary-value-param)
    return found_.emplace_back(term, std::move(result)).second;
  }

 private:
  using Entry = std::pair<const void*, T>;
  static constexpr size_t usual_terms = 32;

  alignas(Entry) std::array<std::byte, usual_terms * sizeof(Entry)> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<Entry> found_{&memory_};
};

}  // namespace whimbrel
