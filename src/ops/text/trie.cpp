#include "ops/text/trie.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "core/check.h"

namespace whimbrel::text {
namespace {

constexpr size_t byte_values = 256;
// Gaps further than this from the end are given up, so that building takes linear time.
constexpr size_t search_window = 4 * byte_values;

}  // namespace

Trie::Trie(std::vector<Entry> entries) : cells_(2 * byte_values) {
  std::ranges::sort(entries, {},
                    [](const Entry& entry) { return std::tie(entry.token, entry.id); });

  // The entries below a node share their first `depth` bytes.
  struct Branch {
    Node node;
    size_t depth;
    std::span<const Entry> entries;
  };
  std::vector<Branch> pending{{root, 0, entries}};
  std::vector<uint8_t> bytes;
  size_t first_free = byte_values;
  while (!pending.empty()) {
    auto [node, depth, below] = pending.back();
    pending.pop_back();
    for (; !below.empty() && below[0].token.size() == depth; below = below.subspan(1)) {
      cells_[node].id = below[0].id;
    }
    if (below.empty()) continue;

    bytes.clear();
    for (size_t first = 0, last = 0; first < below.size(); first = last) {
      const char byte = below[first].token[depth];
      while (last < below.size() && below[last].token[depth] == byte) ++last;
      bytes.push_back(byte);
      pending.push_back({no_node, depth + 1, below.subspan(first, last - first)});
    }
    const Node base = find_base(bytes, first_free);
    cells_[node].base = base;
    for (size_t i = 0; i < bytes.size(); ++i) {
      pending[pending.size() - bytes.size() + i].node = base + bytes[i];
      cells_[base + bytes[i]].parent = node;
    }
  }
}

// The first base at which the cell of each byte is free. Any byte from there is inside the array.
Trie::Node Trie::find_base(const std::vector<uint8_t>& bytes, size_t& first_free) {
  if (cells_.size() > INT32_MAX / 2) fail(ErrorCode::limit, "the vocabulary is too large");
  first_free = std::max(first_free + search_window, cells_.size()) - search_window;
  while (first_free < cells_.size() && cells_[first_free].parent != no_node) ++first_free;
  for (size_t base = first_free - bytes[0];; ++base) {
    if (base + byte_values > cells_.size()) cells_.resize(base + byte_values);
    const auto is_free = [&](uint8_t byte) { return cells_[base + byte].parent == no_node; };
    if (std::ranges::all_of(bytes, is_free)) return static_cast<Node>(base);
  }
}

}  // namespace whimbrel::text
