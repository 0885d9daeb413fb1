#pragma once

#include <functional>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "whimbrel/export.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// ` (did you mean "resize"?)` if one of the names is within a few slips of the keyboard of what
/// was typed, or else nothing.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names);

/// The same among items whose names `name_of` gives.
template <class Items, class NameOf>
std::string suggestion(std::string_view typed, const Items& items, NameOf name_of) {
  std::vector<std::string> names;
  names.reserve(std::distance(items.begin(), items.end()));
  for (const auto& item : items) names.emplace_back(std::invoke(name_of, item));
  return suggestion(typed, names);
}

}  // namespace WHIMBREL_PUBLIC whimbrel
