#include "ops/text/regex.h"

#include <algorithm>
#include <array>
#include <new>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "core/check.h"
#include "ops/text/growth.h"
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

pcre2_code* compile(std::string_view pattern, int& error, size_t& offset) {
  return pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                       PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr);
}

// The interpreter keeps its stack on the heap, and by itself would let that grow to 20 GB.
auto interpreter_limits() {
  std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> limits(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!limits) throw std::bad_alloc();
  const int64_t bytes = std::min(limit_on(Limit::memory_bytes) / 2, int64_t{1} << 30);
  pcre2_set_heap_limit(limits.get(), static_cast<uint32_t>(bytes >> 10));
  return limits;
}

// To PCRE2, \p{Han} takes in the punctuation that Han shares with other scripts.
std::string translate_property(std::string_view escape) {
  std::string script(escape);
  script.insert(escape.find_first_not_of("{^", 2), "sc:");
  int error = 0;
  size_t offset = 0;
  pcre2_code_free(compile(script, error, offset));
  return error == PCRE2_ERROR_UNKNOWN_UNICODE_PROPERTY ? std::string(escape) : script;
}

// Oniguruma may leave out a least count of 0, and its "+" repeats a count instead of holding it.
std::string translate_count(std::string_view count) {
  if (!count.ends_with('+'))
    return count[1] == ',' ? fmt::format("{{0{}", count.substr(1)) : std::string(count);
  if (count.starts_with("{1,")) return "+";
  return count.starts_with("{0,") || count.starts_with("{,") ? "*" : "";
}

// The first character, escape, count or opening of a set. Nothing else needs to be told apart.
std::string_view first_part(std::string_view rest, bool in_class) {
  if (rest.starts_with("\\u") && rest.size() >= 6) return rest.substr(0, 6);
  if (rest[0] == '\\') {
    const bool has_braces =
        rest.starts_with("\\p{") || rest.starts_with("\\P{") || rest.starts_with("\\x{");
    return rest.substr(0, has_braces && rest.find('}') != rest.npos ? rest.find('}') + 1 : 2);
  }
  if (in_class) return rest.substr(0, rest.starts_with("&&") ? 2 : 1);
  if (rest.starts_with("[]") || rest.starts_with("[^]")) return rest.substr(0, rest.find(']') + 1);
  const size_t end = rest[0] == '{' ? rest.find_first_not_of("0123456789,", 1) : rest.npos;
  if (end == rest.npos || end == 1 || rest[end] != '}') return rest.substr(0, 1);
  return rest.substr(0, end + (rest.substr(end).starts_with("}+") ? 2 : 1));
}

std::string translate(std::string_view part, bool in_class, bool is_oniguruma) {
  if (part[0] == '\\' && part.size() == 2) return translate_escape(part[1], in_class, is_oniguruma);
  if (part.starts_with("\\u")) return fmt::format("\\x{{{}}}", part.substr(2));
  if (part.starts_with("\\p") || part.starts_with("\\P")) return translate_property(part);
  if (in_class) return part == "[" || part == "&&" ? "" : std::string(part);  // sets within sets
  if (part[0] == '{' && part.size() > 1 && is_oniguruma) return translate_count(part);
  return std::string(part == "$" && !is_oniguruma ? "\\z" : part);
}

}  // namespace

Regex::Regex(const std::string& pattern) {
  int error = 0;
  size_t offset = 0;
  pcre2_code* code = compile(pattern, error, offset);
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
  for (std::string_view rest = pattern; !rest.empty();) {
    const std::string_view part = first_part(rest, in_class);
    const std::string translated = translate(part, in_class, is_oniguruma);
    if (translated.empty()) {
      fail(ErrorCode::unsupported, R"("{}" in the pattern "{}" is not supported)", part, pattern);
    }
    result += translated;
    in_class = in_class ? part != "]" : part[0] == '[';
    rest.remove_prefix(part.size());
  }
  return Regex(result);
}

void Regex::find_all(std::string_view text, std::vector<Span>& matches) const {
  thread_local const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!data) throw std::bad_alloc();
  const size_t* found = pcre2_get_ovector_pointer(data.get());
  const auto search = [&](auto* match, size_t start, uint32_t options,
                          pcre2_match_context* limits) {
    return match(static_cast<const pcre2_code*>(code_.get()),
                 reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                 options | PCRE2_NO_UTF_CHECK, data.get(), limits);
  };

  matches.clear();
  for (size_t start = 0; start <= text.size();) {
    int status =
        is_machine_code_ ? search(pcre2_jit_match, start, 0, nullptr) : PCRE2_ERROR_JIT_STACKLIMIT;
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) {
      status = search(pcre2_match, start, PCRE2_NO_JIT, interpreter_limits().get());
    }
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
  size_t size = text.size();
  for (const auto [begin, end] : matches) size += replacement.size() - (end - begin);
  if (size > text.size()) require_room_for_text(size);
  std::string result;
  result.reserve(size);
  size_t done = 0;
  for (const auto [begin, end] : matches) {
    result.append(text, done, begin - done).append(replacement);
    done = end;
  }
  return result.append(text, done);
}

}  // namespace whimbrel::text
