#pragma once

// The inputs on which models are compared and quantised, and what makes a model take them.

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "whimbrel/model.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Inputs that are read one at a time, and again whenever they are needed. Each runs from fresh
/// state. An array may lack the batch axis.
struct Samples {
  std::vector<std::string> names{};
  /// An input with an empty name goes to the model's first input that the others leave.
  std::function<Feed(size_t index)> read{};
  /// Whether they are the bytes of pictures, sounds or texts, rather than arrays.
  bool are_encoded = false;
};

/// The files in a folder and below it, sorted by their paths. Hidden ones are left out.
std::vector<std::string> files_in(const std::filesystem::path& folder);

/// One sample for each of a folder's files, named by its path in the folder; .npy files are arrays.
/// For a text file, one sample for each line that is not blank.
Samples samples_in(const std::filesystem::path& path);

/// A sample that could not be read, or that the model refused.
struct SkippedSample {
  std::string name;
  std::string reason;
};

/// Called as each stage of long work advances. It may throw, to stop the work.
using ProgressCallback = std::function<void(std::string_view stage, size_t done, size_t total)>;

/// Transforms to put around a model.
struct Preparation {
  struct Chain {
    std::vector<Op> transforms{};
    std::string text{};  ///< What they were parsed from, if anything. The model remembers it.
  };
  Chain pre{};
  Chain post{};
  std::vector<std::string> from{};  ///< The outputs that `post` reads.
};

/// Whether the model has its transforms before it already.
bool is_prepared(const Graph& graph);

/// The model with those of the transforms that it does not have yet. Without `pre`, encoded
/// samples go through the chain in its metadata.
Graph prepare(Graph graph, const Samples& samples, const Preparation& preparation);

/// Fills in the chains that are not given from those that `prepare` put around this model.
void borrow_chains(Preparation& preparation, const Graph& prepared);

}  // namespace WHIMBREL_PUBLIC whimbrel
