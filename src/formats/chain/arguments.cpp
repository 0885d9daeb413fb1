#include "formats/chain/arguments.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <ranges>
#include <set>

#include "core/text.h"
#include "whimbrel/suggestion.h"

namespace whimbrel {
namespace {

template <class T>
std::optional<T> to_number(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

// Reads text as the kind of value that an attribute holds.
struct Read {
  std::string_view text;

  template <class T>
    requires std::is_arithmetic_v<T>
  T operator()(const T& /*kind*/) const {
    if constexpr (std::is_same_v<T, bool>) {
      require(text == "true" || text == "false", "expected true or false, but found \"{}\"", text);
      return text == "true";
    } else {
      const std::optional<T> number = to_number<T>(text);
      require(number.has_value(), "expected a {}number, but found \"{}\"",
              std::is_integral_v<T> ? "whole " : "", text);
      return *number;
    }
  }
  std::string operator()(const std::string& /*kind*/) const { return std::string(text); }
  DType operator()(const DType& /*kind*/) const {
    for (uint8_t code = 0; code <= static_cast<uint8_t>(DType::string); ++code) {
      if (to_string(DType{code}) == text) return DType{code};
    }
    fail("expected an element type such as f32 or u8, but found \"{}\"", text);
  }
  template <class T>
  std::vector<T> operator()(const std::vector<T>& /*kind*/) const {
    std::vector<T> list;
    for (const auto item : std::views::split(text, ',')) {
      list.push_back(Read{std::string_view(item.data(), item.size())}(T{}));
    }
    return list;
  }
  template <class T>
  T operator()(const T& /*kind*/) const {
    fail("it cannot be given as text");
  }
};

template <class... Kinds>
bool holds(const Field& field) {
  return (std::holds_alternative<Kinds>(field.content) || ...);
}

class ArgumentReader {
 public:
  explicit ArgumentReader(Op op) : op_(std::move(op)), fields_(op_.fields()) {}

  Op read(std::span<const Word> words) {
    auto next = fields_.begin();
    for (size_t i = 0; i < words.size(); ++i) {
      if (set_by_name(words[i])) continue;
      while (next != fields_.end() && given_.contains(next->name)) ++next;
      require(next != fields_.end(), "\"{}\" is one argument too many; it takes {}", words[i].text,
              attributes());
      std::string text = words[i].text;
      while (takes_several_words(next) && i + 1 < words.size() && words[i + 1].name.empty() &&
             to_number<int64_t>(words[i + 1].text)) {
        text += "," + words[++i].text;
      }
      set(*next, text);
    }
    return op_;
  }

 private:
  std::string attributes() const {
    const std::string names = join(fields_, ", ", std::mem_fn(&Field::name));
    return names.empty() ? "no arguments" : names;
  }

  // As in "resize 224 224", where the second number could mean nothing else.
  bool takes_several_words(std::vector<Field>::const_iterator field) const {
    return holds<std::vector<int64_t>>(*field) &&
           (field + 1 == fields_.end() ||
            !holds<int64_t, double, std::vector<int64_t>, std::vector<double>>(field[1]));
  }

  bool set_by_name(const Word& word) {
    for (const Field& field : fields_) {
      const bool is_bare = word.name.empty() && !word.is_quoted && !given_.contains(field.name);
      const bool is_flag = is_bare && holds<bool>(field) && field.name == word.text;
      const bool is_choice = is_bare && std::ranges::count(field.choices, word.text) > 0;
      if (!is_flag && !is_choice && field.name != word.name) continue;
      set(field, is_flag ? "true" : word.text);
      return true;
    }
    require(word.name.empty(), "there is no attribute \"{}\"{}; it takes {}", word.name,
            suggestion(word.name, fields_, &Field::name), attributes());
    return false;
  }

  void set(const Field& field, std::string_view text) {
    require(given_.insert(field.name).second, "{} is given twice", field.name);
    const auto read = [&](const auto& kind) { return Field::Content(Read{text}(kind)); };
    op_ = op_.with(field.name, within([&] { return std::string(field.name); },
                                      [&] { return std::visit(read, field.content); }));
  }

  Op op_;
  const FieldList fields_;
  std::set<std::string_view> given_;
};

}  // namespace

Op with_arguments(Op op, std::span<const Word> words) {
  return ArgumentReader(std::move(op)).read(words);
}

}  // namespace whimbrel
