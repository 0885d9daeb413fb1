// Samples from the disk.

#include "whimbrel/samples.h"

#include <algorithm>
#include <memory>

#include "core/check.h"
#include "core/file.h"
#include "tools/lines.h"
#include "whimbrel/npy.h"

namespace whimbrel {
namespace {

namespace fs = std::filesystem;

bool is_array(const std::string& file) { return file.ends_with(".npy"); }

Tensor read_sample(const fs::path& path) {
  if (is_array(path)) return read_npy(path);
  const auto file = std::make_shared<MappedFile>(path);
  require(!file->bytes().empty(), "the file is empty");
  return Tensor::borrow(DType::u8, {std::ssize(file->bytes())}, file->bytes().data(), file);
}

Samples samples_in_text(const fs::path& path) {
  Samples samples{.are_encoded = true};
  std::vector<std::string> sentences;
  size_t number = 0;
  for (std::string& line : tools::read_lines(path)) {
    ++number;
    if (tools::trimmed(line, " \t").empty()) continue;
    samples.names.push_back(fmt::format("{}:{}", path.filename().string(), number));
    sentences.push_back(std::move(line));
  }
  samples.read = [sentences = std::move(sentences)](size_t index) -> Feed {
    return {{"", Tensor::of<uint8_t>({sentences[index].begin(), sentences[index].end()})}};
  };
  return samples;
}

}  // namespace

std::vector<std::string> files_in(const fs::path& folder) {
  std::vector<std::string> files;
  try {
    for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
      std::error_code ignored;
      if (entry->path().filename().native().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (!entry->is_directory(ignored) && !entry->is_other(ignored)) {
        files.push_back(entry->path());  // a broken link too, so that it is reported
      }
    }
  } catch (const fs::filesystem_error& error) {
    fail(ErrorCode::io, "{}: cannot list the folder: {}", folder.string(), error.code().message());
  }
  require(!files.empty(), "{}: the folder has no files", folder.string());
  std::ranges::sort(files);
  return files;
}

Samples samples_in(const fs::path& path) {
  if (std::error_code ignored; fs::is_regular_file(path, ignored)) {
    require(path.extension() == ".txt", "{}: expected a folder, or a .txt file of sentences",
            path.string());
    return samples_in_text(path);
  }
  std::vector<std::string> files = files_in(path);
  Samples samples{.are_encoded = 2 * std::ranges::count_if(files, is_array) < std::ssize(files)};
  for (const fs::path file : files) samples.names.push_back(file.lexically_relative(path));
  samples.read = [files = std::move(files), are_encoded = samples.are_encoded](size_t index) {
    require(is_array(files[index]) != are_encoded, "most of the other files are {}.npy arrays",
            are_encoded ? "not " : "");
    return Feed{{"", read_sample(files[index])}};
  };
  return samples;
}

}  // namespace whimbrel
