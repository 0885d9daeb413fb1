#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace whimbrel {

/// Finds the items of a list by name, so that many ports do not cost the square of their number.
/// The list may grow at its end. After any other change, start a new index.
class NameIndex {
 public:
  /// Takes in the items that it has not seen.
  template <class Items, class NameOf>
  NameIndex& of(const Items& items, NameOf name_of) {
    while (count_ < items.size()) add(std::invoke(name_of, items[count_]));
    return *this;
  }

  /// The position of the first item of this name, or else the number of items.
  size_t find(std::string_view name) const;
  bool contains(std::string_view name) const { return find(name) < count_; }

 private:
  void add(const std::string& name);

  std::map<std::string, size_t, std::less<>> positions_;
  size_t count_ = 0;
};

}  // namespace whimbrel
