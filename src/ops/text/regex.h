#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace whimbrel::text {

/// The bytes [begin, end) of a text.
struct Span {
  size_t begin;
  size_t end;
};

/// A compiled pattern, for valid UTF-8. Any number of threads may share it.
class Regex {
 public:
  /// In the syntax of PCRE2.
  explicit Regex(const std::string& pattern);
  static Regex literal(std::string_view text);
  /// In the syntax of a tokenizer.json: that of Oniguruma, or of Rust's fancy-regex.
  static Regex of_tokenizer(std::string_view pattern, bool is_oniguruma);

  /// Replaces the contents of `matches`. No empty match touches the match before it.
  void find_all(std::string_view text, std::vector<Span>& matches) const;
  std::string replace_all(std::string_view text, std::string_view replacement) const;

 private:
  std::shared_ptr<const void> code_;
  bool is_machine_code_;
};

}  // namespace whimbrel::text
