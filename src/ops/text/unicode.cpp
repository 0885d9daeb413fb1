#include "ops/text/unicode.h"

#include <cstring>
#include <utility>

#include <utf8proc.h>

#include "core/check.h"

namespace whimbrel::text {
namespace {

const uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

size_t skip_ascii(std::string_view text, size_t position) {
  for (uint64_t word = 0; position + sizeof word <= text.size(); position += sizeof word) {
    std::memcpy(&word, text.data() + position, sizeof word);
    if ((word & 0x8080808080808080) != 0) break;
  }
  while (position < text.size() && bytes_of(text)[position] < 0x80) ++position;
  return position;
}

bool is_in(char32_t character, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(character);
  return category >= first && category <= last;
}

// Each character's decomposition or folding, in the order of the text.
std::vector<int32_t> expand(std::string_view text, int options) {
  std::vector<int32_t> characters;
  characters.reserve(text.size() + 1);
  for (size_t position = 0; position < text.size();) {
    std::array<int32_t, 32> parts;  // the longest has 18
    const auto count =
        utf8proc_decompose_char(next_character(text, position), parts.data(), parts.size(),
                                static_cast<utf8proc_option_t>(options), nullptr);
    characters.insert(characters.end(), parts.begin(), parts.begin() + count);
  }
  return characters;
}

// utf8proc's own ordering takes quadratic time on a long run of marks.
void order_marks(std::vector<int32_t>& characters) {
  const auto rank = [](int32_t c) { return utf8proc_get_property(c)->combining_class; };
  for (auto first = characters.begin(); first != characters.end();) {
    const auto last = std::find_if(first, characters.end(), std::not_fn(rank));
    if (last - first > 1) std::ranges::stable_sort(first, last, {}, rank);
    first = std::find_if(last, characters.end(), rank);
  }
}

std::string encode(std::vector<int32_t> characters, int options) {
  characters.push_back(0);  // room for the terminator
  const auto size = utf8proc_reencode(characters.data(), std::ssize(characters) - 1,
                                      static_cast<utf8proc_option_t>(options));
  return {reinterpret_cast<const char*>(characters.data()), static_cast<size_t>(size)};
}

}  // namespace

void require_utf8(std::string_view text) {
  for (size_t position = 0; position < text.size();) {
    if (bytes_of(text)[position] < 0x80) {
      position = skip_ascii(text, position);
      continue;
    }
    int32_t character = 0;
    const auto size =
        utf8proc_iterate(bytes_of(text) + position, text.size() - position, &character);
    if (size < 0) {
      fail("expected UTF-8 text, but found the byte {:#04x} on line {}, at offset {}",
           bytes_of(text)[position], 1 + std::ranges::count(text.substr(0, position), '\n'),
           position);
    }
    position += size;
  }
}

std::string_view decode_file(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  require_utf8(text);
  require(text.find('\0') == std::string_view::npos, "expected UTF-8 text, but found a zero byte");
  constexpr std::string_view mark = "\ufeff";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

void append(std::string& text, char32_t character) {
  std::array<uint8_t, 4> bytes;
  const auto size = utf8proc_encode_char(character, bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

bool is_whitespace(char32_t character) {
  if (character < 0x80) return character == ' ' || (character >= '\t' && character <= '\r');
  return character == 0x85 || is_in(character, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_letter(char32_t character) {
  return is_in(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

bool is_number(char32_t character) {
  return is_in(character, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_punctuation(char32_t character) {
  return is_in(character, UTF8PROC_CATEGORY_PC,
               character < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

bool is_word(char32_t character) {
  return is_in(character, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         utf8proc_category(character) == UTF8PROC_CATEGORY_PC || character == 0x200c ||
         character == 0x200d;
}

bool is_control(char32_t character) {
  return is_in(character, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO);
}

bool is_mark(char32_t character) {
  return is_in(character, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

bool is_nonspacing_mark(char32_t character) {
  return utf8proc_category(character) == UTF8PROC_CATEGORY_MN;
}

std::string_view trim_left(std::string_view text) {
  for (size_t size = 0; !text.empty() && is_whitespace(next_character(text, size)); size = 0) {
    text.remove_prefix(size);
  }
  return text;
}

std::string_view trim_right(std::string_view text) {
  while (is_whitespace(last_character(text))) {
    while ((text.back() & 0xc0) == 0x80) text.remove_suffix(1);
    text.remove_suffix(1);
  }
  return text;
}

char32_t last_character(std::string_view text) {
  if (text.empty()) return 0;
  size_t position = text.size() - 1;
  while ((text[position] & 0xc0) == 0x80) --position;
  return next_character(text, position);
}

std::string normalized(std::string_view text, Form form) {
  if (skip_ascii(text, 0) == text.size()) return std::string(text);
  const bool is_compatible = form == Form::nfkc || form == Form::nfkd;
  const bool composes = form == Form::nfc || form == Form::nfkc;
  auto characters = expand(text, UTF8PROC_DECOMPOSE | (is_compatible ? UTF8PROC_COMPAT : 0));
  order_marks(characters);
  return encode(std::move(characters), composes ? UTF8PROC_COMPOSE | UTF8PROC_STABLE : 0);
}

std::string case_folded(std::string_view text) {
  return encode(expand(text, UTF8PROC_CASEFOLD), 0);
}

std::string lowercased(std::string_view text) {
  std::string result;
  for (size_t position = 0; position < text.size();) {
    const char32_t character = next_character(text, position);
    append(result, utf8proc_tolower(character));
    if (character == U'İ') result += "\u0307";  // the one letter whose lower case is two
  }
  return result;
}

std::string without(std::string_view text, bool (*is_dropped)(char32_t)) {
  std::string result;
  for (size_t position = 0; position < text.size();) {
    const char32_t character = next_character(text, position);
    if (!is_dropped(character)) append(result, character);
  }
  return result;
}

size_t grapheme_end(std::string_view text, size_t position) {
  int32_t state = 0;
  char32_t before = next_character(text, position);
  for (size_t next = position; next < text.size(); position = next) {
    const char32_t after = next_character(text, next);
    if (utf8proc_grapheme_break_stateful(before, after, &state)) break;
    before = after;
  }
  return position;
}

CharacterMap::CharacterMap(Rule rule) : rule_(std::move(rule)), starts_{0} {
  for (char32_t character = 0; character < basic_plane; ++character) {
    const std::string result = utf8proc_codepoint_valid(character) ? rule_(character) : "";
    if (character < 0x80 && result.size() == 1) single_bytes_[character] = result[0];
    results_ += result;
    starts_.push_back(results_.size());
  }
}

std::string CharacterMap::operator()(std::string_view text) const {
  // The result always has room for the rest of the text at one byte for each.
  std::string result(text.size(), '\0');
  std::string rare;
  size_t size = 0;
  for (size_t position = 0;;) {
    char* to = result.data() + size;
    for (char byte = 0;
         position < text.size() && (byte = single_bytes_[bytes_of(text)[position]]) != 0;
         ++position) {
      *to++ = byte;
    }
    size = to - result.data();
    if (position == text.size()) break;

    const char32_t c = next_character(text, position);
    const std::string_view part = c < basic_plane ? std::string_view(results_.data() + starts_[c],
                                                                     starts_[c + 1] - starts_[c])
                                                  : std::string_view(rare = rule_(c));
    const size_t needed = size + part.size() + text.size() - position;
    if (needed > result.size()) result.resize(needed + needed / 2);
    for (const char byte : part) result[size++] = byte;
  }
  result.resize(size);
  return result;
}

}  // namespace whimbrel::text
