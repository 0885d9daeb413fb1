#include "tools/lines.h"

#include <algorithm>

#include "core/check.h"
#include "core/file.h"

namespace whimbrel::tools {

std::string_view trimmed(std::string_view text, std::string_view unwanted) {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return lines;
}

std::vector<std::string> read_lines(const std::filesystem::path& path) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const MappedFile file(path);
  std::string_view text(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  require(text.find('\0') == std::string_view::npos, "{}: expected lines of text in UTF-8",
          path.string());
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  return lines_of(text);
}

}  // namespace whimbrel::tools
