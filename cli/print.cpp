#include "print.h"

#include <algorithm>
#include <cstdio>

#include <nlohmann/json.hpp>

namespace whimbrel::cli {
namespace {

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return result;
}

}  // namespace

void print_table(std::string_view alignment, const std::vector<Row>& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += (alignment[i] == '<' ? row[i] + padding : padding + row[i]) + "  ";
    }
    print_line(line.erase(line.find_last_not_of(' ') + 1));
  }
}

void print_line(std::string_view text) { fmt::print("{}\n", printable(text)); }

void add_entry(Json& object, std::string key, Json value) {
  if (object.is_null()) object = Json::object();
  object.get_ref<Json::object_t&>().emplace_back(std::move(key), std::move(value));
}

std::string to_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void print_json(const Json& json) { fmt::print("{}", to_text(json)); }

void print_error(std::string_view message) {
  std::fflush(stdout);
  std::fprintf(stderr, "whimbrel: %s\n", printable(message).c_str());
}

}  // namespace whimbrel::cli
