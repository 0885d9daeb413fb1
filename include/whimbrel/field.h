#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "whimbrel/dim.h"
#include "whimbrel/expression.h"

namespace WHIMBREL_PUBLIC whimbrel {

class Graph;
class Op;

/// A graph that a node owns. What it captures from outside are explicit inputs of that node.
using Subgraph = std::shared_ptr<const Graph>;

/// One attribute of an operator, for code that treats all operators alike.
struct Field {
  using Content = std::variant<bool, int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>, std::vector<std::string>, std::vector<Dim>,
                               DType, Expression, Subgraph, std::shared_ptr<const Op>>;

  std::string_view name;
  /// An enumeration is held as the name of its enumerator.
  Content content;
  /// The enumerators, if it is an enumeration.
  std::span<const std::string_view> choices{};
};

/// "strides=[2,2]"
std::string to_string(const Field& field);

namespace detail {

// The compiler spells out the enumerator: "... = Enum::name]", or "... = (Enum)7]" if there is
// none.
template <auto enumerator>
consteval const char* signature() {
  return __PRETTY_FUNCTION__;
}

// The names one after another, each ended by a zero, so that no signature reaches the binary.
struct Names {
  consteval Names(std::initializer_list<const char*> signatures) {
    for (std::string_view text : signatures) {
      text.remove_suffix(1);
      const size_t gap = text.find_last_of(":) ");
      if (text[gap] == ')') break;
      for (const char letter : text.substr(gap + 1)) letters[size++] = letter;
      ++size;
    }
  }

  std::array<char, 512> letters{};
  size_t size = 0;
};

std::vector<std::string_view> split_names(const char* letters);

template <class Enum, size_t... values>
consteval auto names_of(std::index_sequence<values...> /*all*/) {
  constexpr Names names{signature<static_cast<Enum>(values)>()...};
  std::array<char, names.size + 1> letters{};
  for (size_t i = 0; i < names.size; ++i) letters[i] = names.letters[i];
  return letters;
}

}  // namespace detail

/// The names of a scoped enumeration's values, of which there are at most 32, counting up from 0.
template <class Enum>
std::span<const std::string_view> enumerators() {
  static constexpr auto letters = detail::names_of<Enum>(std::make_index_sequence<32>());
  static const auto names = detail::split_names(letters.data());
  return names;
}

/// Collects the members of an operator under the names in a comma-separated list.
class FieldList {
 public:
  explicit FieldList(std::string_view names);
  FieldList(FieldList&&) noexcept;
  ~FieldList();

  void add(bool value);
  void add(int64_t value);
  void add(double value);
  void add(const std::string& value);
  void add(const std::vector<int64_t>& value);
  void add(const std::vector<double>& value);
  void add(const std::vector<std::string>& value);
  void add(const std::vector<Dim>& value);
  void add(DType value);
  void add(const Expression& value);
  void add(const Subgraph& value);
  void add(const Op& value);
  template <class Enum>
    requires std::is_enum_v<Enum>
  void add(Enum value) {
    add_choice(static_cast<size_t>(value), enumerators<Enum>());
  }

  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }

 private:
  void add_choice(size_t index, std::span<const std::string_view> choices);
  void push(Field::Content content);

  std::string_view names_;
  std::vector<Field> fields_;
};

}  // namespace WHIMBREL_PUBLIC whimbrel

/// Names an operator and lists its attributes, once for every use. The build collects these lines
/// into the table of operators.
#define WHIMBREL_OPERATOR(name, ...)                            \
  static constexpr std::string_view op_name = #name;            \
  static constexpr std::string_view field_names = #__VA_ARGS__; \
  template <class Visitor>                                      \
  void visit_fields(Visitor&& visitor) {                        \
    visitor(__VA_ARGS__);                                       \
  }                                                             \
  template <class Visitor>                                      \
  void visit_fields(Visitor&& visitor) const {                  \
    visitor(__VA_ARGS__);                                       \
  }
