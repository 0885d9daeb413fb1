#pragma once

// What `run` and `transform` go through, one by one.

#include <optional>
#include <string>
#include <vector>

#include "commands.h"

namespace whimbrel::cli {

/// A file, a sentence or, with neither, the inputs of -i alone.
struct Item {
  std::optional<std::string> file{};
  std::optional<std::string> text{};

  /// The file or the sentence.
  std::string name() const { return file.value_or(text.value_or("")); }
  /// An array, or else bytes, which become a string if that is the element type `wanted`.
  Tensor read(DType wanted) const;
};

/// The arguments with each folder replaced by the files in it and below it, sorted by their paths.
/// Hidden files and folders are left out.
Arguments with_folders_listed(Arguments arguments);

std::vector<Item> items_of(const Arguments& arguments);

}  // namespace whimbrel::cli
