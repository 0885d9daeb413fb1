#include "ops/checks.h"

#include "core/strides.h"

namespace whimbrel {

void require_rank_limit(size_t rank) {
  if (rank > max_rank) {
    fail(ErrorCode::limit, "a tensor may have at most {} axes, but this needs {}", max_rank, rank);
  }
}

AxisSet resolve_axes(std::span<const int64_t> axes, size_t rank) {
  require_rank_limit(rank);
  AxisSet set;
  for (const int64_t listed : axes) {
    const size_t axis = resolve_axis(listed, rank);
    require(!set[axis], "axis {} is listed twice", axis);
    set.set(axis);
  }
  return set;
}

void require_one_dtype(const Inputs& in) {
  for (size_t i = 1; i < in.size(); ++i) {
    if (!in.has(i)) continue;
    require(in[i].dtype == in[0].dtype, "expected input {} to be {} like input 0, but found {}", i,
            in[0].dtype, in[i].dtype);
  }
}

void require_float(const Type& type, std::string_view what) {
  require(is_float(type.dtype), "expected {} of a floating-point type, but found {}", what, type);
}

void require_integer(const Type& type, std::string_view what) {
  require(is_integer(type.dtype), "expected {} of an integer type, but found {}", what, type);
}

void require_min_rank(const Type& type, size_t rank, std::string_view what) {
  require(type.rank() >= rank, "expected {} of rank {} or more, but found {}", what, rank, type);
}

void require_one_element(const Type& type, std::string_view what) {
  require(type.is_tensor() && may_equal(type.shape.product(), 1),
          "expected {} of one element, but found {}", what, type);
}

void require_broadcasts_to(const Shape& shape, const Shape& target, std::string_view what) {
  if (!shape.is_ranked() || !target.is_ranked()) return;
  bool fits = shape.rank() <= target.rank();
  for (size_t axis = 0; fits && axis < shape.rank(); ++axis) {
    const Dim& wanted = target[target.rank() - shape.rank() + axis];
    fits = may_equal(shape[axis], 1) || may_equal(shape[axis], wanted);
  }
  require(fits, "expected {} that broadcasts to {}, but found {}", what, target, shape);
}

std::optional<std::vector<Dim>> integer_list(const Descriptor& input, std::string_view what) {
  require_integer(input.type, what);
  require(input.type.rank() <= 1, "expected {} of rank 1, but found {}", what, input.type);
  return input.integers();
}

std::vector<Dim> integer_list(const Descriptor& input, size_t count, std::string_view what) {
  const Dim found = input.type.shape.product();
  require(may_equal(found, static_cast<int64_t>(count)), "expected {} {}, but found {}", count,
          what, found);
  return integer_list(input, what).value_or(std::vector<Dim>(count, Dim::unknown()));
}

Dim more_precise(const Dim& a, const Dim& b) { return a.is_unknown() || b.is_constant() ? b : a; }

bool is_negative(const Dim& dim) { return (-1 - dim).is_non_negative(); }

}  // namespace whimbrel
