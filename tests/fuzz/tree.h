#pragma once

// A file as a tree, whatever its encoding. A mutation of the tree gives a file that still parses,
// and so gets as far as the operators.

#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace whimbrel::fuzz {

struct Tree {
  enum class Kind : uint8_t { integer, real, bytes, list, record };

  Kind kind = Kind::record;
  std::string key{};  ///< Within a record.
  int64_t integer = 0;
  double real = 0;
  std::string bytes{};
  std::vector<Tree> children{};

  /// Null if it has no such child.
  const Tree* find(std::string_view name) const {
    for (const Tree& child : children) {
      if (child.key == name) return &child;
    }
    return nullptr;
  }
};

struct Encoding {
  /// Nothing if the file is malformed.
  std::optional<Tree> (*decode)(std::string_view file);
  std::string (*encode)(const Tree& tree);
};

extern const Encoding protobuf_encoding;
extern const Encoding tflite_encoding;
extern const Encoding whim_encoding;
extern const Encoding json_encoding;
extern const Encoding chain_encoding;

/// Changes one part, perhaps to what an earlier tree had in the like place.
void mutate(Tree& tree, std::mt19937& random);

}  // namespace whimbrel::fuzz
