#pragma once

// Characters of UTF-8 text. All but `require_utf8` and `decode_file` take text that is valid.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "whimbrel/ops/text.h"

namespace whimbrel::text {

/// An error that says where the text stops being UTF-8.
void require_utf8(std::string_view text);
/// A file's text, checked, and without its byte-order mark.
std::string_view decode_file(std::span<const std::byte> file);

/// The bytes of the character that starts with `first`.
inline size_t character_size(char first) {
  return std::max(1, std::countl_one(static_cast<uint8_t>(first)));
}

/// Reads the character at `position`, and moves past it.
inline char32_t next_character(std::string_view text, size_t& position) {
  const auto first = static_cast<uint8_t>(text[position++]);
  if (first < 0x80) return first;
  const int size = std::countl_one(first);
  char32_t character = first & (0x7f >> size);
  for (int i = 1; i < size; ++i) character = character << 6 | (text[position++] & 0x3f);
  return character;
}

void append(std::string& text, char32_t character);

bool is_whitespace(char32_t character);
bool is_letter(char32_t character);
bool is_number(char32_t character);
/// Unicode's punctuation, and the symbols of ASCII.
bool is_punctuation(char32_t character);
/// A letter, mark, digit or connector.
bool is_word(char32_t character);
/// A control, format or private-use character.
bool is_control(char32_t character);
bool is_mark(char32_t character);
bool is_nonspacing_mark(char32_t character);

std::string_view trim_left(std::string_view text);
std::string_view trim_right(std::string_view text);
/// 0 for an empty text.
char32_t last_character(std::string_view text);

std::string normalized(std::string_view text, Form form);
std::string case_folded(std::string_view text);
/// Each character by itself, so a final sigma is like any other.
std::string lowercased(std::string_view text);
std::string without(std::string_view text, bool (*is_dropped)(char32_t));

/// Where the user-perceived character that starts at `position` ends.
size_t grapheme_end(std::string_view text, size_t position);

/// The characters for which a table is worth its memory.
inline constexpr char32_t basic_plane = 0x10000;

/// Rewrites each character of a text by itself, from a table of the rule's results.
class CharacterMap {
 public:
  using Rule = std::function<std::string(char32_t)>;
  explicit CharacterMap(Rule rule);

  std::string operator()(std::string_view text) const;

 private:
  Rule rule_;
  std::array<char, 256> single_bytes_{};  // 0 unless one byte becomes one byte
  std::vector<uint32_t> starts_;
  std::string results_;
};

}  // namespace whimbrel::text
