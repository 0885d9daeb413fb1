#include "output_folder.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <fstream>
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
  const fs::path path = new_path(name, ".npy");
  write_npy(path, tensor);
  return path;
}

// A picture that is there may be one of the user's own, so it is never replaced.
std::string OutputFolder::write(const std::string& name, const std::string& extension,
                                std::span<const std::byte> bytes) {
  fs::path path = new_path(name, extension);
  while (fs::exists(fs::symlink_status(path))) path = new_path(name, extension);
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  file.close();
  if (file) return path;
  const std::string cause = std::strerror(errno);
  std::error_code ignored;
  fs::remove(path, ignored);
  fail("{}: cannot write the file: {}", path.string(), cause);
}

fs::path OutputFolder::new_path(const std::string& name, const std::string& extension) {
  const std::string stem = safe_name(name);
  std::string file = stem + extension;
  // Counting on from the last time keeps many files of one name from taking quadratic time.
  for (int& copies = copies_[file]; !claim(file);)
    file = fmt::format("{}-{}{}", stem, ++copies + 1, extension);
  return folder_ / file;
}

// Some file systems ignore case.
bool OutputFolder::claim(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return taken_.insert(std::move(name)).second;
}

}  // namespace whimbrel::cli
