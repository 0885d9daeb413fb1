// WordPiece takes the longest token that fits, again and again. WordLevel takes whole words only.

#include <algorithm>

#include "ops/text/components.h"
#include "ops/text/word_memory.h"

namespace whimbrel::text {
namespace {

class WordPiece {
 public:
  explicit WordPiece(const Setting& model)
      : vocabulary_(read_vocabulary(model)),
        continuation_(vocabulary_.walk(model["continuing_subword_prefix"].text_or("##"))),
        unknown_(read_unknown(model, vocabulary_)),
        max_characters_(model["max_input_chars_per_word"].count_or(100)) {}

  void operator()(const Pieces& pieces, std::vector<Id>& ids) const {
    memory_.encode_all(pieces, ids, [&](std::string_view word) {
      const size_t before = ids.size();
      if (spell(word, ids)) return;
      ids.resize(before);
      ids.push_back(unknown_);
    });
  }

 private:
  bool spell(std::string_view word, std::vector<Id>& ids) const {
    const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
    if (std::ssize(word) > max_characters_ &&
        std::ranges::count_if(word, starts_character) > max_characters_) {
      return false;
    }
    // Most words are one token, and that search has fewer branches to mispredict.
    if (const Id whole = vocabulary_.find(word); whole != no_id) {
      ids.push_back(whole);
      return true;
    }
    for (Trie::Node from = Trie::root; !word.empty(); from = continuation_) {
      if (from == Trie::no_node) return false;
      const Trie::Match match = vocabulary_.longest_prefix(word, from);
      if (match.id == no_id) return false;
      ids.push_back(match.id);
      word.remove_prefix(match.size);
    }
    return true;
  }

  Trie vocabulary_;
  Trie::Node continuation_;
  Id unknown_;
  int64_t max_characters_;
  WordMemory memory_;
};

}  // namespace

Model read_word_piece(const Setting& model) { return WordPiece(model); }

Model read_word_level(const Setting& model) {
  Trie vocabulary(read_vocabulary(model));
  const Id unknown = read_unknown(model, vocabulary);
  return [vocabulary = std::move(vocabulary), unknown](const Pieces& pieces, std::vector<Id>& ids) {
    for (const Span span : pieces.spans) {
      const Id id = vocabulary.find(pieces[span]);
      ids.push_back(id == no_id ? unknown : id);
    }
  };
}

}  // namespace whimbrel::text
