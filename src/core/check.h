#pragma once

// Raising errors with formatted messages.

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <fmt/core.h>

#include "whimbrel/error.h"

namespace whimbrel {

template <class T>
concept Printable =
    (std::is_class_v<T> || std::is_enum_v<T>) && requires(const T& value) { to_string(value); };

[[noreturn]] void raise(ErrorCode code, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  raise(code, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  raise(ErrorCode::invalid, format, fmt::make_format_args(args...));
}

template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) raise(ErrorCode::invalid, format, fmt::make_format_args(args...));
}

/// The error with "place: " before its message, or unchanged if `place` is empty.
Error located(const Error& error, std::string_view place);

/// Runs `body`, and puts what `place()` returns before the message of any Error.
template <class Place, class Body>
decltype(auto) within(Place&& place, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    throw located(error, std::forward<Place>(place)());
  }
}

}  // namespace whimbrel

/// Whatever has a `to_string` of ours can be formatted.
template <whimbrel::Printable T>
struct fmt::formatter<T> : fmt::formatter<fmt::string_view> {
  auto format(const T& value, format_context& context) const {
    // Clang and GCC give different names to the function behind fmt's own `format_to`.
    auto out = context.out();
    for (const char c : to_string(value)) *out++ = c;
    return out;
  }
};
