#include "whimbrel/extents.h"

#include "core/text.h"

namespace whimbrel {

Extents::Extents(std::initializer_list<int64_t> values) : Extents(std::span(values)) {}

Extents::Extents(std::span<const int64_t> values) {
  for (const int64_t value : values) push_back(value);
}

Extents Extents::filled(size_t rank, int64_t value) {
  Extents result;
  for (size_t axis = 0; axis < rank; ++axis) result.push_back(value);
  return result;
}

void Extents::push_back(int64_t value) {
  if (size_ == max_rank) fail(ErrorCode::limit, "a tensor may have at most {} axes", max_rank);
  values_[size_++] = value;
}

std::string to_string(const Extents& extents) { return "[" + join(extents, ",") + "]"; }

}  // namespace whimbrel
