#include "items.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "inputs.h"
#include "whimbrel/chain.h"
#include "whimbrel/samples.h"

namespace whimbrel::cli {

namespace fs = std::filesystem;

Tensor Item::read(DType wanted) const {
  Tensor contents = file ? read_input(*file) : Tensor::of<uint8_t>({text->begin(), text->end()});
  if (wanted != DType::string || (file && !is_encoded(*file))) return contents;
  const Datum bytes = std::move(contents);
  return parse_chain("text.decode")[0].compute({&bytes, 1})[0].tensor();
}

Arguments with_folders_listed(Arguments arguments) {
  for (const std::string& path : std::exchange(arguments.files, {})) {
    std::error_code ignored;
    const bool is_folder = fs::is_directory(path, ignored);
    arguments.json_lines = arguments.json_lines || is_folder;
    std::ranges::copy(is_folder ? files_in(path) : std::vector{path},
                      std::back_inserter(arguments.files));
  }
  return arguments;
}

std::vector<Item> items_of(const Arguments& arguments) {
  std::vector<Item> items;
  items.reserve(arguments.files.size() + arguments.texts.size());
  for (const std::string& file : arguments.files) items.push_back({.file = file});
  for (const std::string& text : arguments.texts) items.push_back({.text = text});
  return items;
}

}  // namespace whimbrel::cli
