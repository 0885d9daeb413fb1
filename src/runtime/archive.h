#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "formats/whim/whim.h"
#include "runtime/placement.h"
#include "whimbrel/error.h"
#include "whimbrel/model.h"

namespace whimbrel {

/// What a model keeps so that it can be saved: the graph before the passes. That costs little,
/// because weights that came from a file are only referred to.
class Archive {
 public:
  Archive() = default;
  /// If the graph is that of a .whim file whose packed weights fit, hands them to the back ends.
  Archive(Graph graph, Backends backends, const Options& options);

  /// Once the model is compiled, its source's weights need not stay resident.
  void release_source() const;

  void save(const std::filesystem::path& path, Backends backends, bool packed) const;

 private:
  void describe_now(const Graph& graph, Backends backends);

  // Most models are never saved, so describing waits for that where it can.
  std::variant<Error, Graph, whim::Portable> kept_{whim::Portable()};
  std::optional<std::string> packing_key_;
  std::shared_ptr<whim::File> source_;
};

}  // namespace whimbrel
