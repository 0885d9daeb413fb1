// Byte-pair encoding: a word starts as characters or bytes, and neighbours merge in order of rank.

#include <algorithm>
#include <bit>
#include <optional>

#include "core/check.h"
#include "ops/text/components.h"
#include "ops/text/unicode.h"
#include "ops/text/word_memory.h"

namespace whimbrel::text {
namespace {

// GPT-2 writes a printable byte as that character, and the others, in order, from U+0100 on.
std::optional<std::string> bytes_spelled_by(std::string_view token) {
  std::string bytes;
  for (size_t position = 0; position < token.size();) {
    const char32_t c = next_character(token, position);
    if (c <= ' ' || (c >= 0x7f && c <= 0xa0) || c == 0xad || c > 0x143) return std::nullopt;
    const char32_t byte = c < 0x100 ? c : c <= 0x120 ? c - 0x100 : c < 0x143 ? c - 0xa2 : 0xad;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

struct Merge {
  static constexpr uint32_t never = UINT32_MAX;
  uint32_t rank = never;
  Id result = no_id;
};

// Open addressing, at most half full.
class MergeTable {
 public:
  explicit MergeTable(size_t count) : slots_(std::bit_ceil(2 * count + 1)) {}

  void set(Id left, Id right, Merge merge) { slots_[slot_of(left, right)] = {left, right, merge}; }
  Merge get(Id left, Id right) const { return slots_[slot_of(left, right)].merge; }

 private:
  struct Slot {
    Id left = no_id, right = no_id;
    Merge merge;
  };

  size_t slot_of(Id left, Id right) const {
    const uint64_t pair = static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
    for (size_t index = pair * 0x9e3779b97f4a7c15 >> 36;; ++index) {
      index &= slots_.size() - 1;
      const Slot& slot = slots_[index];
      if (slot.left == no_id || (slot.left == left && slot.right == right)) return index;
    }
  }

  std::vector<Slot> slots_;
};

class Bpe {
 public:
  Bpe(const Setting& model, bool is_byte_level, const std::vector<Entry>& entries,
      const std::vector<Setting>& merges)
      : is_byte_level_(is_byte_level),
        fuses_unknown_(model["fuse_unk"].flag_or(false)),
        prefix_(model["continuing_subword_prefix"].text_or("")),
        suffix_(model["end_of_word_suffix"].text_or("")),
        vocabulary_(entries),
        unknown_(vocabulary_.find(model["unk_token"].text_or(""))),
        fallback_(model, vocabulary_),
        merges_(merges.size()) {
    for (size_t rank = 0; rank < merges.size(); ++rank) add_merge(merges[rank], rank);
    whole_words_ =
        model["ignore_merges"].flag_or(false) ? vocabulary_ : Trie(one_token_words(entries));
  }

  void operator()(const Pieces& pieces, std::vector<Id>& ids) const {
    Work work;
    memory_.encode_all(pieces, ids, [&](std::string_view word) {
      if (const Id whole = whole_words_.find(word); whole != no_id) {
        ids.push_back(whole);
      } else {
        encode(word, work, ids);
      }
    });
  }

 private:
  static constexpr size_t none = SIZE_MAX;
  struct Link {
    size_t previous, next;
    Merge with_next;
  };
  using Candidate = std::pair<uint32_t, size_t>;  // rank and position
  struct Work {
    std::vector<Id> symbols;
    std::vector<Link> links;
    std::vector<Candidate> heap;
  };

  // A merge is a list of two tokens, or one string with a space between them.
  void add_merge(const Setting& merge, uint32_t rank) {
    const std::string& first = merge.is_list() ? merge.item(0).text() : merge.text();
    if (first.starts_with("#version") && !merge.is_list()) return;
    const size_t space = merge.is_list() ? first.size() : first.find(' ');
    require(space != std::string::npos, "the merge \"{}\" does not have two parts", first);
    const std::string left = first.substr(0, space);
    const std::string right = merge.is_list() ? merge.item(1).text() : first.substr(space + 1);
    const auto id_of = [&](const std::string& token) {
      const auto key = is_byte_level_ ? bytes_spelled_by(token) : token;
      const Id id = key ? vocabulary_.find(*key) : no_id;
      require(id != no_id, "a merge needs \"{}\", which is not in the vocabulary", token);
      return id;
    };
    const std::string joined = left + right.substr(right.starts_with(prefix_) ? prefix_.size() : 0);
    merges_.set(id_of(left), id_of(right), {rank, id_of(joined)});
  }

  // Most words of a text merge into one token, so that work is done here, once.
  std::vector<Entry> one_token_words(const std::vector<Entry>& entries) const {
    std::vector<Entry> words;
    Work work;
    std::vector<Id> ids;
    for (const Entry& entry : entries) {
      if (!entry.token.ends_with(suffix_)) continue;
      std::string word = entry.token.substr(0, entry.token.size() - suffix_.size());
      ids.clear();
      encode(word, work, ids);
      if (ids.size() == 1) words.push_back({std::move(word), ids[0]});
    }
    return words;
  }

  void split_into_symbols(std::string_view word, std::vector<Id>& symbols) const {
    symbols.clear();
    bool after_unknown = false;
    std::string affixed;
    for (size_t begin = 0, end = 0; end < word.size(); begin = end) {
      end += is_byte_level_ ? 1 : character_size(word[begin]);
      std::string_view symbol = word.substr(begin, end - begin);
      if (!prefix_.empty() || !suffix_.empty()) {
        affixed.assign(begin > 0 ? prefix_ : "").append(symbol);
        symbol = affixed.append(end == word.size() ? suffix_ : "");
      }
      const Id id = vocabulary_.find(symbol);
      const bool is_known = id != no_id || fallback_.spell(symbol, symbols);
      if (id != no_id) symbols.push_back(id);
      if (!is_known && unknown_ != no_id && !(fuses_unknown_ && after_unknown)) {
        symbols.push_back(unknown_);
      }
      after_unknown = !is_known;
    }
  }

  void encode(std::string_view word, Work& work, std::vector<Id>& ids) const {
    std::vector<Id>& symbols = work.symbols;
    std::vector<Link>& links = work.links;
    std::vector<Candidate>& heap = work.heap;
    const auto offer = [&](size_t left) {
      Link& link = links[left];
      link.with_next = link.next == none ? Merge() : merges_.get(symbols[left], symbols[link.next]);
      if (link.with_next.rank == Merge::never) return;
      heap.emplace_back(link.with_next.rank, left);
      std::ranges::push_heap(heap, std::greater());
    };

    split_into_symbols(word, symbols);
    links.resize(symbols.size());
    for (size_t i = 0; i < symbols.size(); ++i) {
      links[i] = {i > 0 ? i - 1 : none, i + 1 < symbols.size() ? i + 1 : none, {}};
      offer(i);
    }
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, std::greater());
      const auto [rank, left] = heap.back();
      heap.pop_back();
      Link& link = links[left];
      if (link.with_next.rank != rank) continue;  // one of the two has merged since
      symbols[left] = link.with_next.result;
      links[link.next].with_next = {};
      link.next = links[link.next].next;
      if (link.next != none) links[link.next].previous = left;
      if (link.previous != none) offer(link.previous);
      offer(left);
    }
    for (size_t i = 0; i < symbols.size(); i = links[i].next) ids.push_back(symbols[i]);
  }

  bool is_byte_level_;
  bool fuses_unknown_;
  std::string prefix_;
  std::string suffix_;
  Trie vocabulary_;
  Id unknown_;
  ByteFallback fallback_;
  MergeTable merges_;
  Trie whole_words_;
  WordMemory memory_;
};

}  // namespace

Model read_bpe(const Setting& model, bool is_byte_level) {
  if (model["dropout"] && model["dropout"].number() != 0) {
    fail(ErrorCode::unsupported, "BPE dropout, which is random, is not supported");
  }
  std::vector<Entry> entries;
  for (Entry& entry : read_vocabulary(model)) {
    auto key = is_byte_level ? bytes_spelled_by(entry.token) : std::move(entry.token);
    if (key && !key->empty()) entries.push_back({std::move(*key), entry.id});
  }
  return Bpe(model, is_byte_level, entries, model["merges"].items());
}

}  // namespace whimbrel::text
