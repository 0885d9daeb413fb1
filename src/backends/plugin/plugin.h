#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "whimbrel/plugin.h"

namespace whimbrel::plugin {

/// The back ends that a model may list: the built-in ones, and those of the caller's plug-ins.
class Catalog {
 public:
  /// Loads each library. An error if one is not a plug-in of this version, or repeats a name.
  explicit Catalog(std::span<const std::filesystem::path> paths);

  std::vector<std::string> names() const;
  std::shared_ptr<Backend> start(const std::string& name, const BackendOptions& options = {}) const;

 private:
  std::vector<const whimbrel_backend*> tables_;
};

std::shared_ptr<Backend> make_backend(const whimbrel_backend& table);

}  // namespace whimbrel::plugin
