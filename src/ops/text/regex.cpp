#include "ops/text/regex.h"

#include <algorithm>
#include <array>
#include <new>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "core/check.h"
#include "ops/text/unicode.h"

namespace whimbrel::text {
namespace {

std::string reason_for(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// PCRE2's \w lacks marks, and its \s has one character too many. Empty if it cannot be said.
std::string translate_escape(char letter, bool in_class, bool is_oniguruma) {
  std::string word = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
  if (!is_oniguruma) word += R"(\p{Join_Control})";
  if (is_oniguruma && !in_class) word += "²³¹¼½¾";  // as its table for Latin-1 has it
  const auto boundary = [&](char same, char other) {
    return fmt::format("(?:(?<=[{0}])(?{1}[{0}])|(?<![{0}])(?{2}[{0}]))", word, same, other);
  };
  if (letter == 's') return R"(\p{White_Space})";
  if (letter == 'S') return R"(\P{White_Space})";
  if (letter == 'w') return in_class ? word : "[" + word + "]";
  if (letter == 'W') return in_class ? "" : "[^" + word + "]";
  if (letter == 'b') return in_class ? "" : boundary('!', '=');
  if (letter == 'B') return in_class ? "" : boundary('=', '!');
  if (letter == 'v') return R"(\x0b)";
  if (letter == 'h' || letter == 'H') return "";
  return {'\\', letter};
}

}  // namespace

Regex::Regex(const std::string& pattern) {
  int error = 0;
  size_t offset = 0;
  pcre2_code* code =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr);
  if (code == nullptr) {
    fail("the pattern \"{}\" is wrong at offset {}: {}", pattern, offset, reason_for(error));
  }
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
  size_t machine_code_size = 0;
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  pcre2_pattern_info(code, PCRE2_INFO_JITSIZE, &machine_code_size);
  is_machine_code_ = machine_code_size > 0;
}

Regex Regex::literal(std::string_view text) {
  std::string pattern;
  for (size_t position = 0; position < text.size();) {
    pattern += fmt::format("\\x{{{:x}}}", static_cast<uint32_t>(next_character(text, position)));
  }
  return Regex(pattern);
}

Regex Regex::of_tokenizer(std::string_view pattern, bool is_oniguruma) {
  std::string result = is_oniguruma ? "(?m)" : "";
  bool in_class = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view rest = pattern.substr(i);
    std::string part(1, rest[0]);
    if (rest[0] == '\\' && rest.size() > 1) {
      part = translate_escape(pattern[++i], in_class, is_oniguruma);
    } else if (in_class) {
      if (rest[0] == '[' || rest.starts_with("&&")) part.clear();  // sets within sets
      in_class = rest[0] != ']';
    } else {
      if (rest[0] == '$' && !is_oniguruma) part = translate_escape('z', false, false);
      in_class = rest[0] == '[';
    }
    if (part.empty()) {
      fail(ErrorCode::unsupported, R"("{}" in the pattern "{}" is not supported)",
           rest.substr(0, 2), pattern);
    }
    result += part;
  }
  return Regex(result);
}

void Regex::find_all(std::string_view text, std::vector<Span>& matches) const {
  thread_local const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!data) throw std::bad_alloc();
  const size_t* found = pcre2_get_ovector_pointer(data.get());
  const auto search = [&](auto* match, size_t start, uint32_t options) {
    return match(static_cast<const pcre2_code*>(code_.get()),
                 reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                 options | PCRE2_NO_UTF_CHECK, data.get(), nullptr);
  };

  matches.clear();
  for (size_t start = 0; start <= text.size();) {
    int status = is_machine_code_ ? search(pcre2_jit_match, start, 0) : PCRE2_ERROR_JIT_STACKLIMIT;
    // The interpreter keeps its stack on the heap.
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = search(pcre2_match, start, PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) return;
    if (status < 0) fail(ErrorCode::limit, "the pattern cannot be matched: {}", reason_for(status));
    const Span match{found[0], found[1]};
    if (matches.empty() || match.end > matches.back().end) matches.push_back(match);
    start = match.end;
    if (match.begin == match.end) start += start < text.size() ? character_size(text[start]) : 1;
  }
}

std::string Regex::replace_all(std::string_view text, std::string_view replacement) const {
  std::vector<Span> matches;
  find_all(text, matches);
  std::string result;
  size_t done = 0;
  for (const auto [begin, end] : matches) {
    result.append(text, done, begin - done).append(replacement);
    done = end;
  }
  return result.append(text, done);
}

}  // namespace whimbrel::text
