#include "whimbrel/validate.h"

#include <algorithm>

#include "core/text.h"

namespace whimbrel {

void validate_count(size_t count, size_t least, size_t most, std::string_view what) {
  require(count >= least, "expected at least {} {}, but found {}", least, what, count);
  require(count <= most, "expected at most {} {}, but found {}", most, what, count);
}

void validate_rank(const Type& type, size_t rank, std::string_view what) {
  require(!type.shape.is_ranked() || type.rank() == rank, "expected {} of rank {}, but found {}",
          what, rank, type);
}

void validate_element_count(const Type& type, int64_t count, std::string_view what) {
  require(!type.shape.is_ranked() || may_equal(type.shape.product(), count),
          "expected {} of {} elements, but found {}", what, count, type);
}

void validate_dtype(const Type& type, const std::vector<DType>& allowed, std::string_view what) {
  if (std::ranges::count(allowed, type.dtype) > 0) return;
  fail("expected {} of type {}, but found {}", what, join(allowed, " or "), type);
}

}  // namespace whimbrel
