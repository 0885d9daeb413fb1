#include "core/check.h"
#include "ops/checks.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// Copied axes count on neither side, so that they may be empty or unknown.
Dim product_without(const Shape& shape, const AxisSet& left_out) {
  if (!shape.is_ranked()) return Dim::unknown();
  Dim product = 1;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (!left_out[axis]) product = product * shape[axis];
  }
  return product;
}

// Whether a symbolic entry is the extent itself, though it might turn out to be 0 or -1. One that
// divides the input's size is 0 only if there are no elements to misplace.
bool is_literal(const Dim& entry, size_t axis, const Shape& input, bool allow_zero) {
  if (entry.is_constant() || (axis < input.rank() && entry == input[axis])) return true;
  return (allow_zero && entry.is_non_negative()) || !(input.product() / entry).is_unknown();
}

}  // namespace

Type Reshape::infer(const Inputs& in) const {
  const std::optional<std::vector<Dim>> entries = integer_list(in.descriptor(1), "a shape");
  if (!entries) return in[0].with_shape(Shape::unranked());
  require_rank_limit(entries->size());
  const Shape& input = in[0].shape;
  const Shape requested = *entries;

  Shape shape = requested;
  AxisSet copied;
  std::optional<size_t> open_axis;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (requested[axis] == -1) {
      require(!open_axis, "expected at most one -1, but the new shape is {}", requested);
      open_axis = axis;
      shape[axis] = 1;
    } else if (requested[axis] == 0 && !allow_zero) {
      require(!input.is_ranked() || axis < input.rank(),
              "the new shape {} copies axis {}, which {} lacks", requested, axis, input);
      shape[axis] = input.is_ranked() ? input[axis] : Dim::unknown();
      copied.set(axis);
    } else {
      require(!is_negative(requested[axis] + 1), "expected extents of -1 or more, but found {}",
              requested);
      if (!is_literal(requested[axis], axis, input, allow_zero)) shape[axis] = Dim::unknown();
    }
  }

  if (open_axis) {
    if (shape.is_static()) byte_size(in[0].dtype, shape.extents());
    const Dim others = product_without(shape, copied);
    require(others != 0, "the -1 in {} is ambiguous beside an extent of 0", requested);
    shape[*open_axis] = product_without(input, copied) / others;
  }
  require(may_equal(shape.product(), input.product()), "cannot reshape the {} elements of {} to {}",
          input.product(), input, requested);
  return in[0].with_shape(shape);
}

Type Flatten::infer(const Inputs& in) const {
  const auto rank = static_cast<int64_t>(in[0].rank());
  require(axis >= -rank && axis <= rank, "axis {} is out of range for rank {}", axis, rank);
  const auto split = static_cast<size_t>(axis < 0 ? axis + rank : axis);
  return in[0].with_shape({in[0].shape.product(0, split), in[0].shape.product(split)});
}

}  // namespace whimbrel
