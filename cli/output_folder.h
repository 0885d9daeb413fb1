#pragma once

#include <filesystem>
#include <set>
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

 private:
  /// False if the name is taken.
  bool claim(std::string name);

  std::filesystem::path folder_;
  std::set<std::string> taken_;
};

}  // namespace whimbrel::cli
