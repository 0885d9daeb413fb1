#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ops/text/ids.h"
#include "ops/text/setting.h"
#include "ops/text/trie.h"

namespace whimbrel::text {

/// How the ids of a text, or of two, are truncated, put among special tokens and padded. The
/// operator's fields come before what the tokenizer.json says.
class Layout {
 public:
  explicit Layout(const Setting& tokenizer);

  /// The length of every result, or unknown. An error if the operator's fields are at odds.
  Dim length(const Tokenizer& op) const;
  std::vector<Datum> arrange(const Tokenizer& op, std::array<std::span<const Id>, 2> texts) const;

 private:
  /// Special tokens, or the place of a text.
  struct Part {
    std::optional<size_t> text{};
    std::vector<Id> ids{};
    int64_t type = 0;
  };
  using Template = std::vector<Part>;
  enum class Cut : uint8_t { longest_first, only_first, only_second };

  void read_post_processor(const Setting& setting);
  static Template read_template(const Setting& parts, const Setting& special_tokens, size_t texts);

  int64_t special_count(const Tokenizer& op) const;
  /// Zero for none, as with the next.
  int64_t max_length(const Tokenizer& op) const;
  int64_t pad_to(const Tokenizer& op) const;
  std::array<int64_t, 2> kept(int64_t first, int64_t second, int64_t room, bool pairs) const;

  std::array<Template, 2> templates_;  // for one text, and for two
  int64_t max_length_;
  Cut cut_;
  Side cut_side_;
  int64_t pad_to_ = 0;
  int64_t pad_multiple_;
  Token padding_;
  Side pad_side_;
};

}  // namespace whimbrel::text
