#pragma once

// The stages of a tokenizer.json, in both versions of the format. A text is normalised and cut into
// pieces, and a model turns each piece into ids.

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/text/pieces.h"
#include "ops/text/setting.h"
#include "ops/text/trie.h"

namespace whimbrel::text {

using Normalizer = std::function<std::string(std::string_view)>;
using Splitter = std::function<void(Pieces&)>;
/// Appends the ids of all pieces.
using Model = std::function<void(const Pieces&, std::vector<Id>&)>;

Normalizer read_normalizer(const Setting& setting);
/// SentencePiece's table of replacements, from its Base64 form.
Normalizer read_charsmap(std::string_view base64);
Regex read_pattern(const Setting& setting);

struct PreTokenizer {
  std::vector<Splitter> splitters;
  /// Whether the vocabulary spells bytes, in GPT-2's alphabet.
  bool is_byte_level = false;
};
PreTokenizer read_pre_tokenizer(const Setting& tokenizer);

Model read_word_piece(const Setting& model);
Model read_word_level(const Setting& model);
Model read_bpe(const Setting& model, bool is_byte_level);
Model read_unigram(const Setting& model);

/// The model's map from tokens to ids.
std::vector<Entry> read_vocabulary(const Setting& model);
/// The id of the model's "unk_token", which must be in the vocabulary.
Id read_unknown(const Setting& model, const Trie& vocabulary);

/// The tokens such as <0x0A>, with which some models spell what their vocabulary lacks.
class ByteFallback {
 public:
  ByteFallback(const Setting& model, const Trie& vocabulary);
  /// Appends nothing and gives false, unless each byte has a token.
  bool spell(std::string_view text, std::vector<Id>& ids) const;

 private:
  std::array<Id, 256> ids_;
};

}  // namespace whimbrel::text
