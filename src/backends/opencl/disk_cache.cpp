#include "backends/opencl/disk_cache.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/check.h"
#include "core/file.h"

namespace whimbrel::opencl {
namespace {

namespace fs = std::filesystem;

// The key is hashed again with the contents, so a file under the wrong name is damaged too.
std::string digest(std::string_view key, std::string_view contents = {}) {
  const std::hash<std::string_view> hash;
  return fmt::format("{:016x}", hash(fmt::format("{}{}", contents, key)));
}

fs::path path_of(std::string_view key) {
  for (const auto& [variable, below] : {std::pair{"WHIMBREL_CACHE", "opencl"},
                                        {"XDG_CACHE_HOME", "whimbrel/opencl"},
                                        {"HOME", ".cache/whimbrel/opencl"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return fs::path(folder) / below / digest(key);
  }
  return {};
}

}  // namespace

std::optional<std::string> load_cached(std::string_view key) {
  std::ifstream file(path_of(key), std::ios::binary);
  std::string checksum;
  std::ostringstream contents;
  if (std::getline(file, checksum)) contents << file.rdbuf();
  if (checksum != digest(key, contents.view())) return std::nullopt;
  return std::move(contents).str();
}

void store_cached(std::string_view key, std::string_view contents) {
  const fs::path path = path_of(key);
  if (path.empty()) return;
  const std::string text = fmt::format("{}\n{}", digest(key, contents), contents);
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  try {
    NewFile file(path);
    file.write(0, std::as_bytes(std::span(text)));
    file.commit();
  } catch (const Error&) {
    return;  // the next process builds it again
  }
}

}  // namespace whimbrel::opencl
