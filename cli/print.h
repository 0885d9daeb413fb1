#pragma once

// All that the program prints or raises. Text from files never reaches a terminal as control codes.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <nlohmann/json_fwd.hpp>

#include "whimbrel/error.h"

namespace whimbrel::cli {

using Json = nlohmann::ordered_json;
using Row = std::vector<std::string>;

/// `alignment` has '<' or '>' for each column. A column that is empty throughout indents.
void print_table(std::string_view alignment, const std::vector<Row>& rows);
void print_line(std::string_view text);
/// Adds it at the end. `[]` would first compare the key with each of the others.
void add_entry(Json& object, std::string key, Json value);
std::string to_text(const Json& json);
void print_json(const Json& json);
void print_error(std::string_view message);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::invalid, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace whimbrel::cli
