#include <algorithm>
#include <array>
#include <utility>

#include "core/check.h"
#include "ops/text/components.h"
#include "ops/text/unicode.h"

namespace whimbrel::text {
namespace {

using Range = std::pair<char32_t, char32_t>;

bool is_within(char32_t character, std::initializer_list<Range> ranges) {
  return std::ranges::any_of(
      ranges, [&](Range range) { return character >= range.first && character <= range.second; });
}

bool is_ideograph(char32_t character) {
  return is_within(character, {{0x3400, 0x4dbf},
                               {0x4e00, 0x9fff},
                               {0xf900, 0xfaff},
                               {0x20000, 0x2a6df},
                               {0x2a700, 0x2b81f},
                               {0x2b920, 0x2ceaf},
                               {0x2f800, 0x2fa1f}});
}

std::string text_of(char32_t character) {
  std::string text;
  append(text, character);
  return text;
}

Normalizer bert(const Setting& setting) {
  const bool cleans = setting["clean_text"].flag_or(true);
  const bool spaces_ideographs = setting["handle_chinese_chars"].flag_or(true);
  const bool lowers = setting["lowercase"].flag_or(true);
  const bool strips = setting["strip_accents"].flag_or(lowers);
  return CharacterMap([=](char32_t character) -> std::string {
    if (cleans) {
      const bool is_layout = character == '\t' || character == '\n' || character == '\r';
      if (character == 0xfffd || (is_control(character) && !is_layout)) return "";
      if (is_whitespace(character)) character = ' ';
    }
    std::string text = text_of(character);
    if (strips) text = without(normalized(text, Form::nfd), is_nonspacing_mark);
    if (lowers) text = lowercased(text);
    return spaces_ideographs && is_ideograph(character) ? " " + text + " " : text;
  });
}

std::string clean_for_translation(char32_t character) {
  if (is_within(character,
                {{1, 8}, {11, 11}, {14, 31}, {0x7f, 0x7f}, {0x8f, 0x8f}, {0x9f, 0x9f}})) {
    return "";
  }
  constexpr std::u32string_view spaces =
      U"\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd";
  return spaces.find(character) == std::u32string_view::npos ? text_of(character) : " ";
}

Normalizer strip(bool left, bool right) {
  return [=](std::string_view text) {
    if (left) text = trim_left(text);
    return std::string(right ? trim_right(text) : text);
  };
}

Normalizer read_step(const Setting& setting) {
  const std::string& type = setting["type"].text();
  constexpr std::array<std::string_view, 4> forms{"NFC", "NFD", "NFKC", "NFKD"};
  if (const auto* found = std::ranges::find(forms, type); found != forms.end()) {
    const auto form = static_cast<Form>(found - forms.begin());
    return [form](std::string_view text) { return normalized(text, form); };
  }
  if (type == "BertNormalizer") return bert(setting);
  if (type == "Lowercase") return lowercased;
  if (type == "Nmt") return CharacterMap(clean_for_translation);
  if (type == "Precompiled") return read_charsmap(setting["precompiled_charsmap"].text_or(""));
  if (type == "StripAccents") return [](std::string_view text) { return without(text, is_mark); };
  if (type == "Strip") {
    return strip(setting["strip_left"].flag_or(true), setting["strip_right"].flag_or(true));
  }
  if (type == "Prepend") {
    // It is repeated after each added token of a text.
    constexpr size_t max_bytes = 256;
    const std::string& prefix = setting["prepend"].text();
    if (prefix.size() > max_bytes) {
      fail(ErrorCode::limit, "the prefix of a Prepend may have {} bytes", max_bytes);
    }
    return
        [prefix](std::string_view text) { return text.empty() ? "" : prefix + std::string(text); };
  }
  if (type == "Replace") {
    return [regex = read_pattern(setting["pattern"]), content = setting["content"].text()](
               std::string_view text) { return regex.replace_all(text, content); };
  }
  setting.refuse_type("normalizer");
}

}  // namespace

Normalizer read_normalizer(const Setting& setting) {
  std::vector<Normalizer> steps;
  for (const Setting& step : setting.flattened("normalizers")) steps.push_back(read_step(step));
  if (steps.size() == 1) return std::move(steps[0]);
  return [steps = std::move(steps)](std::string_view given) {
    std::string text(given);
    for (const Normalizer& step : steps) text = step(text);
    return text;
  };
}

Regex read_pattern(const Setting& setting) {
  if (setting["String"]) return Regex::literal(setting["String"].text());
  const Setting regex = setting["Regex"];
  if (!regex || regex.is_text()) return Regex::of_tokenizer(regex.text(), true);
  return Regex::of_tokenizer(regex["pattern"].text(),
                             regex["syntax"].choice({"fancy_regex", "oniguruma"}) == 1);
}

}  // namespace whimbrel::text
