#pragma once

// Cutting a text into the pieces that a vocabulary is searched for.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/text/regex.h"

namespace whimbrel::text {

struct Pieces {
  std::string text;
  /// In order, and none is empty.
  std::vector<Span> spans;
  /// Whether byte 0 is where the user's text begins.
  bool starts_input = true;

  std::string_view operator[](Span span) const {
    return {text.data() + span.begin, span.end - span.begin};
  }
  /// Makes all of `whole` the one piece.
  void reset(std::string whole);
};

/// What becomes of a separator.
enum class Behavior : uint8_t { isolated, removed, joins_previous, joins_next, contiguous };

/// Replaces the contents of its second argument by the separators in a piece.
using Finder = std::function<void(std::string_view, std::vector<Span>&)>;

Finder finder_of(Regex regex);
/// Each character that `is_separator` accepts is one separator.
Finder finder_of(std::function<bool(char32_t)> is_separator);

/// If `inverted`, the separators are the gaps between what `find` finds.
void split(Pieces& pieces, const Finder& find, Behavior behavior, bool inverted = false);

/// Drops white space and, as BERT does, makes a piece of each punctuation mark if asked to.
void split_words(Pieces& pieces, bool isolates_punctuation);

/// Makes a piece of each match of GPT-2's pattern, several times as quickly as a Regex:
///
///     's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
void split_as_gpt2(Pieces& pieces);

}  // namespace whimbrel::text
