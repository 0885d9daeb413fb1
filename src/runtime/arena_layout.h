#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

namespace whimbrel {

/// Hands out offsets in an arena that does not exist yet, in the order of execution. It reuses the
/// smallest gap that fits, which keeps the working set small.
class ArenaLayout {
 public:
  size_t take(size_t bytes);
  void give_back(size_t offset, size_t bytes);

  /// The most that was ever spanned.
  size_t size() const { return size_; }

 private:
  void add_gap(size_t offset, size_t bytes);
  void remove_gap(size_t offset, size_t bytes);

  std::map<size_t, size_t> gaps_;                     // offset to size
  std::set<std::pair<size_t, size_t>> gaps_by_size_;  // size and offset
  size_t top_ = 0;                                    // all above is free
  size_t size_ = 0;
};

}  // namespace whimbrel
