// The transforms that work on strings one by one.

#include <utility>

#include "core/check.h"
#include "core/file.h"
#include "ops/file_input.h"
#include "ops/text/pieces.h"
#include "ops/text/token_list.h"
#include "ops/text/trie.h"
#include "ops/text/unicode.h"

namespace whimbrel::text {
namespace {

std::vector<Type> one_text() { return {{DType::string}}; }

const Type& strings_of(const Inputs& in) {
  require(in[0].is_tensor() && in[0].dtype == DType::string, "expected text, but found {}", in[0]);
  return in[0];
}

Type tokens_of(const Inputs& in) {
  require(strings_of(in).rank() <= 1, "expected a text or its tokens, but found {}", in[0]);
  return {DType::string, {Dim::unknown()}};
}

template <class Result, class Map>
std::vector<Datum> map_strings(const Datum& in, const Map& map) {
  Tensor result(dtype_of<Result>(), in.tensor().shape());
  auto* next = result.data<Result>();
  for (const std::string& text : in.tensor().values<std::string>()) {
    require_utf8(text);
    *next++ = map(text);
  }
  return {result};
}

template <class Split>
std::vector<Datum> split_strings(const Datum& in, const Split& split) {
  std::vector<std::string> tokens;
  Pieces pieces;
  for (const std::string& text : in.tensor().values<std::string>()) {
    require_utf8(text);
    pieces.reset(text);
    split(pieces);
    for (const Span span : pieces.spans) tokens.emplace_back(pieces[span]);
  }
  return {Tensor::of(tokens)};
}

template <class Operator>
const Regex& regex_of(const Operator& op) {
  return op.prepared.get([&] { return std::hash<std::string>()(op.pattern); },
                         [&] { return Regex(op.pattern); });
}

const Trie& trie_of(const Lookup& op) {
  const auto fingerprint = [&] {
    size_t hash = 0;
    for (const std::string& token : op.vocabulary) {
      hash = hash * 0x100000001b3 + std::hash<std::string>()(token);
    }
    return hash;
  };
  return op.prepared.get(fingerprint, [&] {
    std::vector<Entry> entries;
    entries.reserve(op.vocabulary.size());
    for (const std::string& token : op.vocabulary) {
      entries.push_back({token, static_cast<Id>(entries.size())});
    }
    return Trie(std::move(entries));
  });
}

}  // namespace

std::vector<Type> Decode::takes() { return {{DType::u8, {Dim::unknown()}}}; }

Type Decode::infer(const Inputs& in) {
  require_file(in[0]);
  return {DType::string};
}

std::vector<Datum> Decode::compute(std::span<const Datum> in) {
  return {Tensor::scalar(std::string(decode_file(in[0].tensor().bytes())))};
}

std::vector<Type> Normalize::takes() { return one_text(); }
Type Normalize::infer(const Inputs& in) { return strings_of(in); }

std::vector<Datum> Normalize::compute(std::span<const Datum> in) const {
  return map_strings<std::string>(in[0], [&](std::string_view text) {
    if (!strip_accents) return normalized(text, form);
    const Form apart = form == Form::nfc || form == Form::nfd ? Form::nfd : Form::nfkd;
    return normalized(without(normalized(text, apart), is_nonspacing_mark), form);
  });
}

std::vector<Type> FoldCase::takes() { return one_text(); }
Type FoldCase::infer(const Inputs& in) { return strings_of(in); }

std::vector<Datum> FoldCase::compute(std::span<const Datum> in) {
  return map_strings<std::string>(in[0], case_folded);
}

std::vector<Type> Replace::takes() { return one_text(); }

Type Replace::infer(const Inputs& in) const {
  regex_of(*this);
  require_utf8(replacement);
  return strings_of(in);
}

std::vector<Datum> Replace::compute(std::span<const Datum> in) const {
  return map_strings<std::string>(
      in[0], [&](std::string_view text) { return regex_of(*this).replace_all(text, replacement); });
}

std::vector<Type> SplitRegex::takes() { return one_text(); }

Type SplitRegex::infer(const Inputs& in) const {
  regex_of(*this);
  return tokens_of(in);
}

std::vector<Datum> SplitRegex::compute(std::span<const Datum> in) const {
  const Finder find = finder_of(regex_of(*this));
  const Behavior behavior = keep == Keep::both ? Behavior::isolated : Behavior::removed;
  return split_strings(
      in[0], [&](Pieces& pieces) { split(pieces, find, behavior, keep == Keep::matches); });
}

std::vector<Type> SplitWhitespace::takes() { return one_text(); }
Type SplitWhitespace::infer(const Inputs& in) { return tokens_of(in); }

std::vector<Datum> SplitWhitespace::compute(std::span<const Datum> in) {
  return split_strings(in[0], [](Pieces& pieces) { split_words(pieces, false); });
}

std::vector<Type> SplitCharacters::takes() { return one_text(); }
Type SplitCharacters::infer(const Inputs& in) { return tokens_of(in); }

std::vector<Datum> SplitCharacters::compute(std::span<const Datum> in) {
  const Finder each = finder_of([](char32_t /*character*/) { return true; });
  return split_strings(in[0], [&](Pieces& pieces) { split(pieces, each, Behavior::isolated); });
}

Lookup Lookup::from_file(const std::string& path) {
  const MappedFile file(path);
  return {within([&] { return path; }, [&] { return read_token_list(decode_file(file.bytes())); })};
}

std::vector<Type> Lookup::takes() { return {{DType::string, {Dim::unknown()}}}; }

Type Lookup::infer(const Inputs& in) const {
  require(!vocabulary.empty(), "the vocabulary is empty");
  require(trie_of(*this).find(unknown) != no_id || unknown.empty(),
          "the vocabulary lacks \"{}\", which stands for unknown tokens", unknown);
  return {DType::i64, strings_of(in).shape};
}

std::vector<Datum> Lookup::compute(std::span<const Datum> in) const {
  const Trie& trie = trie_of(*this);
  const Id otherwise = unknown.empty() ? no_id : trie.find(unknown);
  return map_strings<int64_t>(in[0], [&](std::string_view token) {
    const Id id = trie.find(token);
    require(id != no_id || otherwise != no_id,
            "\"{}\" is not in the vocabulary, and no token is set as `unknown`", token);
    return id == no_id ? otherwise : id;
  });
}

}  // namespace whimbrel::text
