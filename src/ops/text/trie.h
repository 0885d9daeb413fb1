#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace whimbrel::text {

using Id = int32_t;
inline constexpr Id no_id = -1;

struct Entry {
  std::string token;
  Id id;
};

/// A vocabulary as a double array: a node's child for a byte lies that far from the node's base,
/// and names its parent. Each byte of a search costs one load.
class Trie {
 public:
  using Node = int32_t;
  static constexpr Node root = 0;
  static constexpr Node no_node = -1;

  struct Match {
    size_t size = 0;
    Id id = no_id;
  };

  /// Of equal tokens, the highest id counts.
  explicit Trie(std::vector<Entry> entries = {});

  Node step(Node node, char byte) const {
    const Node child = cells_[node].base + static_cast<uint8_t>(byte);
    return cells_[child].parent == node ? child : no_node;
  }

  Node walk(std::string_view text, Node node = root) const {
    for (size_t i = 0; i < text.size() && node != no_node; ++i) node = step(node, text[i]);
    return node;
  }

  Id find(std::string_view token, Node from = root) const {
    const Node node = walk(token, from);
    return node == no_node ? no_id : cells_[node].id;
  }

  /// Calls `visit(match)` for each token that `text` starts with, shortest first.
  template <class Visit>
  void for_each_prefix(std::string_view text, Node node, const Visit& visit) const {
    for (size_t size = 0; size < text.size();) {
      node = step(node, text[size++]);
      if (node == no_node) return;
      if (cells_[node].id != no_id) visit(Match{size, cells_[node].id});
    }
  }

  Match longest_prefix(std::string_view text, Node from = root) const {
    Match longest;
    for_each_prefix(text, from, [&](Match match) { longest = match; });
    return longest;
  }

 private:
  struct Cell {
    Node base = 0;
    Node parent = no_node;
    Id id = no_id;
  };

  Node find_base(const std::vector<uint8_t>& bytes, size_t& first_free);

  std::vector<Cell> cells_;
};

}  // namespace whimbrel::text
