#include "ops/text/encoder.h"

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "ops/text/unicode.h"

namespace whimbrel::text {
namespace {

// Early files do not name the type.
std::string type_of(const Setting& model) {
  if (model["type"]) return model["type"].text();
  if (model["merges"]) return "BPE";
  if (model["vocab"].is_list()) return "Unigram";
  return model["max_input_chars_per_word"] ? "WordPiece" : "WordLevel";
}

Model read_model(const Setting& model, bool is_byte_level) {
  const std::string type = type_of(model);
  if (type == "BPE") return read_bpe(model, model["byte_level"].flag_or(is_byte_level));
  if (is_byte_level) {
    fail(ErrorCode::unsupported, "ByteLevel is supported with BPE, but not with {}", type);
  }
  if (type == "WordPiece") return read_word_piece(model);
  if (type == "Unigram") return read_unigram(model);
  if (type == "WordLevel") return read_word_level(model);
  model.refuse_type("model");
}

}  // namespace

AddedTokens::AddedTokens(const Setting& list, const Normalizer* normalizer) {
  std::vector<Entry> entries;
  for (const Setting& token : list.items()) {
    const bool is_normalized = token["normalized"].flag_or(!token["special"].flag_or(false));
    if (is_normalized != (normalizer != nullptr)) continue;
    std::string content = token["content"].text();
    if (is_normalized) content = (*normalizer)(content);
    if (content.empty()) continue;
    first_bytes_[static_cast<uint8_t>(content[0])] = true;
    entries.push_back({std::move(content), static_cast<Id>(tokens_.size())});
    tokens_.push_back({token["id"].count(), token["single_word"].flag_or(false),
                       token["lstrip"].flag_or(false), token["rstrip"].flag_or(false)});
  }
  positions_ = Trie(std::move(entries));
}

// The leftmost, longest token with the white space that it takes; or else the end of the text.
std::pair<Span, Id> AddedTokens::find(std::string_view text, size_t from) const {
  const auto may_start = [&](char byte) { return first_bytes_[static_cast<uint8_t>(byte)]; };
  for (size_t begin = from; !tokens_.empty(); ++begin) {
    begin = std::find_if(text.begin() + begin, text.end(), may_start) - text.begin();
    if (begin == text.size()) break;
    const Trie::Match match = positions_.longest_prefix(text.substr(begin));
    if (match.id == no_id) continue;
    const Token& token = tokens_[match.id];
    const std::string_view after = text.substr(begin + match.size);
    if (size_t position = 0;
        token.is_whole_word && (is_word(last_character(text.substr(0, begin))) ||
                                (!after.empty() && is_word(next_character(after, position))))) {
      begin += match.size - 1;
      continue;
    }
    if (token.strips_left) begin = from + trim_right(text.substr(from, begin - from)).size();
    return {{begin, text.size() - (token.strips_right ? trim_left(after) : after).size()},
            token.id};
  }
  return {{text.size(), text.size()}, no_id};
}

Encoder::Encoder(const Setting& tokenizer)
    : normalizer_(read_normalizer(tokenizer["normalizer"])),
      raw_tokens_(tokenizer["added_tokens"], nullptr),
      normalized_tokens_(tokenizer["added_tokens"], &normalizer_),
      pre_tokenizer_(read_pre_tokenizer(tokenizer)),
      model_(read_model(tokenizer["model"], pre_tokenizer_.is_byte_level)) {}

std::vector<Id> Encoder::operator()(std::string_view text) const {
  require_utf8(text);
  std::vector<Id> ids;
  ids.reserve(text.size() / 2 + 1);
  Pieces pieces;
  raw_tokens_.split(text, ids, [&](std::string_view raw, bool raw_is_first) {
    std::string normalized = normalizer_(raw);
    const size_t size = normalized.size();
    normalized_tokens_.split(normalized, ids, [&](std::string_view stretch, bool is_first) {
      pieces.reset(stretch.size() == size ? std::move(normalized) : std::string(stretch));
      pieces.starts_input = raw_is_first && is_first;
      for (const Splitter& splitter : pre_tokenizer_.splitters) splitter(pieces);
      model_(pieces, ids);
    });
  });
  return ids;
}

}  // namespace whimbrel::text
