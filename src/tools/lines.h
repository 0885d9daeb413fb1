#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace whimbrel::tools {

/// Without the spaces, quotes and separators at its ends that `unwanted` lists.
std::string_view trimmed(std::string_view text, std::string_view unwanted);

/// The lines of a UTF-8 file, without their ends or a byte order mark.
std::vector<std::string> read_lines(const std::filesystem::path& path);
std::vector<std::string> lines_of(std::string_view text);

}  // namespace whimbrel::tools
