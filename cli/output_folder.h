#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>

#include "commands.h"

namespace whimbrel::cli {

/// The folder of -o. No name from a model leads out of it, and no file that is written replaces
/// another of the same command, or one of its inputs.
class OutputFolder {
 public:
  OutputFolder(const std::string& folder, const Arguments& arguments);

  /// Gives the path of the new file.
  std::string write(const std::string& name, const Tensor& tensor);
  std::string write(const std::string& name, const std::string& extension,
                    std::span<const std::byte> bytes);

 private:
  std::filesystem::path new_path(const std::string& name, const std::string& extension);
  /// False if the name is taken.
  bool claim(std::string name);

  std::filesystem::path folder_;
  std::set<std::string> taken_;
  std::map<std::string, int> copies_;
};

}  // namespace whimbrel::cli
