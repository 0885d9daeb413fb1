#include "whimbrel/operators.h"

#include <algorithm>
#include <array>
#include <span>
#include <tuple>

#include "operator_table.h"
#include "ops/built_in.h"

namespace whimbrel {

namespace {

// Each prototype is made on first need: making them all would take as long as reading a small
// model.
struct Entry {
  template <Operator T>
  explicit constexpr Entry(const T* /*type*/)
      : plain_name(T::op_name),
        has_type([](const Op& other) { return other.is<T>(); }),
        prototype([]() -> const Op& {
          static const Op op = T{};
          return op;
        }) {}

  std::string_view plain_name;  // without the topic
  bool (*has_type)(const Op&);
  const Op& (*prototype)();
};

template <Operator... Ts>
std::span<const Entry> entries_of(std::tuple<Ts...>* /*types*/) {
  static constexpr std::array all{Entry(static_cast<const Ts*>(nullptr))...};
  return all;
}

std::span<const Entry> entries() {
  return entries_of(static_cast<std::tuple<WHIMBREL_ALL_OPERATORS>*>(nullptr));
}

std::string_view without_topic(std::string_view name) { return name.substr(name.find('.') + 1); }

}  // namespace

std::vector<Op> operators() {
  std::vector<Op> all;
  for (const Entry& entry : entries()) all.push_back(entry.prototype());
  return all;
}

const Op* find_built_in(std::string_view name) {
  const std::string_view plain = without_topic(name);
  for (const Entry& entry : entries()) {
    if (entry.plain_name == plain && entry.prototype().name() == name) return &entry.prototype();
  }
  return nullptr;
}

bool is_built_in(const Op& op) {
  const std::string_view plain = without_topic(op.name());
  return std::ranges::any_of(entries(), [&](const Entry& entry) {
    return entry.plain_name == plain && entry.has_type(op);
  });
}

}  // namespace whimbrel
