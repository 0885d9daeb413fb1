#include "whimbrel/operators.h"

#include <algorithm>

#include "operator_table.h"
#include "ops/built_in.h"

namespace whimbrel {

namespace {

struct Entry {
  template <Operator T>
  Entry(T prototype)
      : op(std::move(prototype)), has_type([](const Op& other) { return other.is<T>(); }) {}

  Op op;
  bool (*has_type)(const Op&);
};

const std::vector<Entry>& entries() {
  static const std::vector<Entry> all{WHIMBREL_ALL_OPERATORS};
  return all;
}

const Entry* find_entry(std::string_view name) {
  const auto found =
      std::ranges::find(entries(), name, [](const Entry& entry) { return entry.op.name(); });
  return found != entries().end() ? &*found : nullptr;
}

}  // namespace

std::vector<Op> operators() {
  std::vector<Op> all;
  for (const Entry& entry : entries()) all.push_back(entry.op);
  return all;
}

const Op* find_built_in(std::string_view name) {
  const Entry* entry = find_entry(name);
  return entry != nullptr ? &entry->op : nullptr;
}

bool is_built_in(const Op& op) {
  const Entry* entry = find_entry(op.name());
  return entry != nullptr && entry->has_type(op);
}

}  // namespace whimbrel
