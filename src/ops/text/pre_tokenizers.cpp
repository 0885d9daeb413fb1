#include <utility>

#include "core/check.h"
#include "ops/text/components.h"
#include "ops/text/unicode.h"

namespace whimbrel::text {
namespace {

enum class Prepend : uint8_t { always, first, never };

Splitter splitter(Finder find, Behavior behavior, bool inverted = false) {
  return [=, find = std::move(find)](Pieces& pieces) { split(pieces, find, behavior, inverted); };
}

Splitter words(bool isolates_punctuation) {
  return [=](Pieces& pieces) { split_words(pieces, isolates_punctuation); };
}

Finder finder_of_text(const std::string& wanted) {
  require(!wanted.empty(), "a separator is empty");
  return [wanted](std::string_view piece, std::vector<Span>& found) {
    found.clear();
    for (size_t at = 0; (at = piece.find(wanted, at)) != std::string_view::npos;) {
      found.push_back({at, at + wanted.size()});
      at += wanted.size();
    }
  };
}

// Writes `mark` for each space, and before the pieces that `prepend` names if they lack one.
Splitter mark_spaces(const std::string& mark, Prepend prepend) {
  return [=](Pieces& pieces) {
    pieces.starts_input =
        pieces.starts_input && !pieces.spans.empty() && pieces.spans[0].begin == 0;
    std::string text;
    text.reserve(2 * pieces.text.size());
    for (Span& span : pieces.spans) {
      const std::string_view piece = pieces[span];
      const bool is_first = pieces.starts_input && span.begin == 0;
      span.begin = text.size();
      if ((prepend == Prepend::always || (prepend == Prepend::first && is_first)) &&
          !piece.starts_with(' ') && !piece.starts_with(mark)) {
        text += mark;
      }
      for (size_t done = 0, space = 0; space != std::string_view::npos; done = space + 1) {
        space = piece.find(' ', done);
        text += piece.substr(done, space - done);
        if (space != std::string_view::npos) text += mark;
      }
      span.end = text.size();
    }
    pieces.text = std::move(text);
  };
}

const std::string& read_mark(const Setting& metaspace) {
  const std::string& mark = metaspace["replacement"].text();
  require(!mark.empty() && character_size(mark[0]) == mark.size(),
          R"(expected one character in "replacement", but found "{}")", mark);
  return mark;
}

Prepend read_prepend(const Setting& setting) {
  return static_cast<Prepend>(setting.choice({"always", "first", "never"}));
}

Behavior read_behavior(const Setting& setting) {
  return static_cast<Behavior>(setting["behavior"].choice(
      {"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"}));
}

void add_piece_normalizer(const Setting& setting, std::vector<Splitter>& splitters) {
  const std::string& type = setting["type"].text();
  if (type == "PrefixSpace") return splitters.push_back(mark_spaces(" ", Prepend::always));
  if (type != "Metaspace") setting.refuse_type("piece normalizer");
  const Prepend prepend = read_prepend(setting["prepend"]);
  const Splitter mark = mark_spaces(read_mark(setting), prepend);
  if (setting["whitespace_match"].choice({"only_space", "any_unicode"}) == 0) {
    return splitters.push_back(mark);
  }
  if (prepend != Prepend::always) {
    fail(ErrorCode::unsupported,
         "a Metaspace for any_unicode is supported only if it always prepends");
  }
  splitters.emplace_back([mark](Pieces& pieces) {
    split_words(pieces, false);
    mark(pieces);
    pieces.reset(std::move(pieces.text));
  });
}

void add_metaspace(const Setting& setting, std::vector<Splitter>& splitters) {
  const std::string& mark = read_mark(setting);
  const bool prepends = setting["add_prefix_space"].flag_or(true);
  splitters.push_back(
      mark_spaces(mark, prepends ? read_prepend(setting["prepend_scheme"]) : Prepend::never));
  if (setting["split"].flag_or(true)) {
    splitters.push_back(splitter(finder_of_text(mark), Behavior::joins_next));
  }
}

void add_byte_level(const Setting& setting, std::vector<Splitter>& splitters) {
  if (setting["add_prefix_space"].flag_or(true)) {
    splitters.push_back(mark_spaces(" ", Prepend::always));
  }
  if (setting["use_regex"].flag_or(true)) splitters.emplace_back(split_as_gpt2);
}

Splitter read_splitter(const Setting& setting) {
  const std::string& type = setting["type"].text();
  if (type == "BertPreTokenizer") return words(true);
  if (type == "WhitespaceSplit") return words(false);
  if (type == "Punctuation") return splitter(finder_of(is_punctuation), read_behavior(setting));
  if (type == "Whitespace") {
    return splitter(finder_of(Regex::of_tokenizer(R"(\w+|[^\w\s]+)", false)), Behavior::removed,
                    true);
  }
  if (type == "Digits") {
    const bool each = setting["individual_digits"].flag_or(false);
    return splitter(finder_of(is_number), each ? Behavior::isolated : Behavior::contiguous);
  }
  if (type == "CharDelimiterSplit") {
    return splitter(finder_of_text(setting["delimiter"].text()), Behavior::removed);
  }
  if (type == "Split") {
    const Setting pattern = setting["pattern"];
    return splitter(pattern["String"].text_or("").empty()
                        ? finder_of(read_pattern(pattern))
                        : finder_of_text(pattern["String"].text()),
                    read_behavior(setting), setting["invert"].flag_or(false));
  }
  setting.refuse_type("pre-tokenizer");
}

}  // namespace

PreTokenizer read_pre_tokenizer(const Setting& tokenizer) {
  PreTokenizer result;
  if (const Setting setting = tokenizer["piece_normalizer"]) {
    add_piece_normalizer(setting, result.splitters);
  }
  for (const Setting& setting : tokenizer["pre_tokenizer"].flattened("pretokenizers")) {
    const std::string& type = setting["type"].text();
    if (result.is_byte_level) {
      fail(ErrorCode::unsupported, "the pre-tokenizer \"{}\" is not supported after ByteLevel",
           type);
    }
    result.is_byte_level = type == "ByteLevel";
    if (result.is_byte_level) {
      add_byte_level(setting, result.splitters);
    } else if (type == "Metaspace") {
      add_metaspace(setting, result.splitters);
    } else {
      result.splitters.push_back(read_splitter(setting));
    }
  }
  return result;
}

}  // namespace whimbrel::text
