#include "output_folder.h"

#include <algorithm>
#include <cctype>
#include <system_error>

#include "print.h"
#include "whimbrel/npy.h"

namespace whimbrel::cli {
namespace {

namespace fs = std::filesystem;

std::string safe_name(std::string name) {
  constexpr size_t max_length = 200;
  const bool is_short = name.size() <= max_length;
  const auto is_unsafe = [&](unsigned char c) {
    if (c >= 0x80) return !is_short;  // so that no character is cut in two
    return std::isalnum(c) == 0 && c != '.' && c != '-';
  };
  std::ranges::replace_if(name, is_unsafe, '_');
  if (name.empty() || name[0] == '.' || name[0] == '-') name.insert(0, "_");
  return name.substr(0, max_length);
}

}  // namespace

OutputFolder::OutputFolder(const std::string& folder, const Arguments& arguments)
    : folder_(folder) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) fail("{}: cannot make the folder: {}", folder, error.message());
  const auto protect = [&](const std::string& file) {
    for (const fs::path& path : {fs::absolute(file, error), fs::canonical(file, error)}) {
      if (fs::equivalent(path.parent_path(), folder_, error)) claim(path.filename());
    }
  };
  std::ranges::for_each(arguments.files, protect);
  for (const auto& [name, file] : arguments.inputs) protect(file);
}

std::string OutputFolder::write(const std::string& name, const Tensor& tensor) {
  const std::string stem = safe_name(name);
  std::string file = stem + ".npy";
  for (int copy = 2; !claim(file); ++copy) file = fmt::format("{}-{}.npy", stem, copy);
  write_npy(folder_ / file, tensor);
  return folder_ / file;
}

// Some file systems ignore case.
bool OutputFolder::claim(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return taken_.insert(std::move(name)).second;
}

}  // namespace whimbrel::cli
