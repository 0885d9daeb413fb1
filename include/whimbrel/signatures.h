#pragma once

// What a TFLite file says of its entry points beyond what a graph keeps.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "whimbrel/export.h"

namespace WHIMBREL_PUBLIC whimbrel {

struct SignatureTensor {
  std::string name;
  std::string alias;           ///< Its name in the signature, if it has one.
  int64_t index = 0;           ///< Among the tensors of its subgraph.
  std::vector<int64_t> shape;  ///< With the file's default for each extent that varies.
};

struct Signature {
  std::string key;  ///< As `read` takes it.
  /// Both are in the order of the graph that `read` gives.
  std::vector<SignatureTensor> inputs;
  std::vector<SignatureTensor> outputs;
};

/// The first subgraph, whose key is empty, and then each signature of a TFLite file.
std::vector<Signature> read_signatures(std::span<const std::byte> contents);

}  // namespace WHIMBREL_PUBLIC whimbrel
