#pragma once

#include <string>
#include <string_view>

#include "core/check.h"

namespace whimbrel {

/// The items, each formatted or passed through `show`, with `separator` between them.
template <class Range, class Show>
std::string join(const Range& items, std::string_view separator, Show show) {
  std::string text;
  std::string_view gap;
  for (const auto& item : items) {
    text += fmt::format("{}{}", gap, show(item));
    gap = separator;
  }
  return text;
}

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) -> const auto& { return item; });
}

}  // namespace whimbrel
