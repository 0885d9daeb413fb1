// SentencePiece's normalisation rules: the size of a trie, that trie in the layout of the
// darts-clone library, and the replacements, each ended by a zero byte.

#include <cstring>
#include <optional>

#include "core/check.h"
#include "ops/text/components.h"
#include "ops/text/growth.h"
#include "ops/text/unicode.h"

namespace whimbrel::text {
namespace {

constexpr const char* damaged = "the precompiled_charsmap is damaged";

std::string decode_base64(std::string_view text) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    const size_t value = digits.find(digit);
    require(value != std::string_view::npos, damaged);
    bits = bits << 6 | value;
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

class Charsmap {
 public:
  explicit Charsmap(std::string_view bytes) {
    uint32_t size = 0;
    require(bytes.size() >= sizeof size, damaged);
    std::memcpy(&size, bytes.data(), sizeof size);
    bytes.remove_prefix(sizeof size);
    require(size > 0 && size % 4 == 0 && size <= bytes.size(), damaged);
    units_.resize(size / 4);
    std::memcpy(units_.data(), bytes.data(), size);
    replacements_ = bytes.substr(size);
    require_utf8(replacements_);
    for (char byte = ' '; byte <= '~'; ++byte) keeps_ascii_ = keeps_ascii_ && !find({&byte, 1});
  }

  // Like `tokenizers`, it replaces a short grapheme whole, and any other by its characters.
  std::string operator()(std::string_view text) const {
    std::string result;
    result.reserve(text.size());
    const auto put = [&](std::string_view part) {
      const size_t size = result.size() + part.size();
      if (size > result.capacity()) require_room_for_text(size);
      result += part;
    };
    for (size_t position = 0; position < text.size();) {
      const size_t plain = plain_end(text, position);
      put(text.substr(position, plain - position));
      position = plain;
      const size_t end = grapheme_end(text, position);
      if (const auto whole =
              end - position < 6 ? find(text.substr(position, end - position)) : std::nullopt) {
        put(*whole);
        position = end;
      }
      while (position < end) {
        const std::string_view character = text.substr(position, character_size(text[position]));
        put(find(character).value_or(character));
        position += character.size();
      }
    }
    return result;
  }

 private:
  // Skips printable ASCII up to its last character, which a mark may follow.
  size_t plain_end(std::string_view text, size_t position) const {
    size_t end = position;
    while (keeps_ascii_ && end < text.size() && text[end] >= ' ' && text[end] <= '~') ++end;
    return end > position ? end - 1 : position;
  }

  uint32_t unit(size_t index) const { return index < units_.size() ? units_[index] : 0; }
  static size_t offset_of(uint32_t unit) { return size_t{unit >> 10} << ((unit & 0x200) >> 6); }

  // The replacement for the shortest rule that `text` starts with.
  std::optional<std::string_view> find(std::string_view text) const {
    size_t node = offset_of(units_[0]);
    for (const uint8_t byte : text) {
      const uint32_t child = unit(node ^= byte);
      if (byte == 0 || (child & 0x800000ff) != byte) break;
      node ^= offset_of(child);
      if ((child & 0x100) == 0) continue;
      const size_t start = unit(node) & 0x7fffffff;
      require(start < replacements_.size() && (replacements_[start] & 0xc0) != 0x80, damaged);
      return replacements_.c_str() + start;
    }
    return std::nullopt;
  }

  std::vector<uint32_t> units_;
  std::string replacements_;
  bool keeps_ascii_ = true;
};

}  // namespace

Normalizer read_charsmap(std::string_view base64) {
  if (base64.empty()) return [](std::string_view text) { return std::string(text); };
  return Charsmap(decode_base64(base64));
}

}  // namespace whimbrel::text
