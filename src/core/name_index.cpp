#include "core/name_index.h"

namespace whimbrel {

size_t NameIndex::find(std::string_view name) const {
  const auto found = positions_.find(name);
  return found != positions_.end() ? found->second : count_;
}

void NameIndex::add(const std::string& name) {
  positions_.emplace(name, count_);
  ++count_;
}

}  // namespace whimbrel
