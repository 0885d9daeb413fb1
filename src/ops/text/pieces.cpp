#include "ops/text/pieces.h"

#include <utility>

#include "ops/text/unicode.h"

namespace whimbrel::text {
namespace {

// Takes the stretches of one piece in order, and keeps or joins them.
class Cutter {
 public:
  Cutter(std::vector<Span>& spans, Behavior behavior) : spans_(spans), behavior_(behavior) {}

  void add(Span span, bool is_separator) {
    const bool joins = has_open_span_ && joins_last(is_separator);
    after_separator_ = is_separator;
    if (joins) {
      spans_.back().end = span.end;
      return;
    }
    has_open_span_ = span.begin < span.end && (!is_separator || behavior_ != Behavior::removed);
    if (has_open_span_) spans_.push_back(span);
  }

 private:
  bool joins_last(bool is_separator) const {
    if (behavior_ == Behavior::joins_previous) return is_separator && !after_separator_;
    if (behavior_ == Behavior::joins_next) return !is_separator && after_separator_;
    return behavior_ == Behavior::contiguous && is_separator == after_separator_;
  }

  std::vector<Span>& spans_;
  Behavior behavior_;
  bool has_open_span_ = false;
  bool after_separator_ = false;
};

// What `classify` says of each character, from a table for the common ones.
template <auto classify>
class Classes {
 public:
  using Class = decltype(classify(0));

  /// Of the character at `position`, which moves past it.
  Class next(std::string_view text, size_t& position) const {
    const char32_t character = next_character(text, position);
    return character < basic_plane ? table_[character] : classify(character);
  }

 private:
  static const Class* table() {
    static const std::vector<Class> classes = [] {
      std::vector<Class> all(basic_plane);
      for (char32_t character = 0; character < basic_plane; ++character) {
        all[character] = classify(character);
      }
      return all;
    }();
    return classes.data();
  }

  const Class* table_ = table();
};

enum class Role : uint8_t { letter, space, punctuation };

Role role_of(char32_t character) {
  if (is_whitespace(character)) return Role::space;
  return is_punctuation(character) ? Role::punctuation : Role::letter;
}

enum class Sort : uint8_t { letter, number, space, other };

Sort sort_of(char32_t character) {
  if (is_whitespace(character)) return Sort::space;
  return is_letter(character) ? Sort::letter : is_number(character) ? Sort::number : Sort::other;
}

size_t contraction_size(std::string_view text) {
  for (const std::string_view ending : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.starts_with(ending)) return ending.size();
  }
  return 0;
}

// The end of the match that starts at `begin`.
size_t end_of_gpt2_word(const Classes<sort_of>& sorts, std::string_view text, size_t begin) {
  if (text[begin] == '\'') {
    if (const size_t size = contraction_size(text.substr(begin))) return begin + size;
  }
  size_t end = begin + (text[begin] == ' ' && begin + 1 < text.size() ? 1 : 0);
  size_t last = end;  // where the run's last character starts
  const Sort sort = sorts.next(text, end);
  for (size_t next = end; next < text.size() && sorts.next(text, next) == sort; end = next) {
    last = end;
  }
  // White space leaves its last character to what follows.
  return sort == Sort::space && end < text.size() && last > begin ? last : end;
}

}  // namespace

void Pieces::reset(std::string whole) {
  text = std::move(whole);
  spans.assign(text.empty() ? 0 : 1, {0, text.size()});
}

Finder finder_of(Regex regex) {
  return [regex = std::move(regex)](std::string_view piece, std::vector<Span>& found) {
    regex.find_all(piece, found);
  };
}

Finder finder_of(std::function<bool(char32_t)> is_separator) {
  return [accepts = std::move(is_separator)](std::string_view piece, std::vector<Span>& found) {
    found.clear();
    for (size_t begin = 0, end = 0; end < piece.size(); begin = end) {
      if (accepts(next_character(piece, end))) found.push_back({begin, end});
    }
  };
}

void split(Pieces& pieces, const Finder& find, Behavior behavior, bool inverted) {
  std::vector<Span> spans;
  std::vector<Span> found;
  spans.reserve(pieces.text.size() / 3 + 1);
  for (const Span piece : pieces.spans) {
    find(pieces[piece], found);
    Cutter cutter(spans, behavior);
    size_t done = piece.begin;
    for (const auto [begin, end] : found) {
      if (done < piece.begin + begin) cutter.add({done, piece.begin + begin}, inverted);
      done = piece.begin + end;
      cutter.add({piece.begin + begin, done}, !inverted);
    }
    if (done < piece.end) cutter.add({done, piece.end}, inverted);
  }
  pieces.spans = std::move(spans);
}

void split_words(Pieces& pieces, bool isolates_punctuation) {
  const Classes<role_of> roles;
  const std::string_view text = pieces.text;
  std::vector<Span> spans;
  spans.reserve(text.size() / 3 + 1);
  for (const Span piece : pieces.spans) {
    size_t word = piece.begin;
    for (size_t next = piece.begin; next < piece.end;) {
      const size_t here = next;
      const Role role = roles.next(text, next);
      if (role == Role::letter || (role == Role::punctuation && !isolates_punctuation)) continue;
      if (word < here) spans.push_back({word, here});
      if (role == Role::punctuation) spans.push_back({here, next});
      word = next;
    }
    if (word < piece.end) spans.push_back({word, piece.end});
  }
  pieces.spans = std::move(spans);
}

void split_as_gpt2(Pieces& pieces) {
  const Classes<sort_of> sorts;
  std::vector<Span> spans;
  spans.reserve(pieces.text.size() / 3 + 1);
  for (const Span piece : pieces.spans) {
    const std::string_view text(pieces.text.data(), piece.end);
    for (size_t begin = piece.begin; begin < piece.end; begin = spans.back().end) {
      spans.push_back({begin, end_of_gpt2_word(sorts, text, begin)});
    }
  }
  pieces.spans = std::move(spans);
}

}  // namespace whimbrel::text
