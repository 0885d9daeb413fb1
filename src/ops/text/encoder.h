#pragma once

#include <string_view>
#include <vector>

#include "ops/text/components.h"

namespace whimbrel::text {

/// Tokens such as [MASK], which are found in the text before the model sees it.
class AddedTokens {
 public:
  struct Token {
    Id id;
    bool is_whole_word, strips_left, strips_right;
  };

  /// Those of the list that are sought in normalised text, or else those sought in the original.
  AddedTokens(const Setting& list, const Normalizer* normalizer);

  /// Appends the ids of the tokens in `text`, and calls `between` on each stretch around them.
  template <class Between>
  void split(std::string_view text, std::vector<Id>& ids, const Between& between) const {
    for (size_t done = 0; done < text.size();) {
      const auto [span, id] = find(text, done);
      if (span.begin > done) between(text.substr(done, span.begin - done), done == 0);
      if (id != no_id) ids.push_back(id);
      done = span.end;
    }
  }

 private:
  std::pair<Span, Id> find(std::string_view text, size_t from) const;

  std::vector<Token> tokens_;
  Trie positions_;
  std::array<bool, 256> first_bytes_{};
};

/// From one text to its ids, without the special tokens around them.
class Encoder {
 public:
  explicit Encoder(const Setting& tokenizer);

  std::vector<Id> operator()(std::string_view text) const;

 private:
  Normalizer normalizer_;
  AddedTokens raw_tokens_;
  AddedTokens normalized_tokens_;
  PreTokenizer pre_tokenizer_;
  Model model_;
};

}  // namespace whimbrel::text
