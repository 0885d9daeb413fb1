#include "runtime/contiguous_parts.h"

#include <algorithm>
#include <utility>

#include "core/strides.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

std::vector<size_t> end_to_end(std::span<const Type> parts, int64_t axis) {
  const Extents first = parts[0].shape.extents();
  if (first.product(0, resolve_axis(axis, first.size())) != 1) return {};
  std::vector<size_t> offsets;
  size_t next = 0;
  for (const Type& part : parts) {
    offsets.push_back(std::exchange(next, next + byte_size(part.dtype, part.shape.extents())));
  }
  return offsets;
}

std::vector<size_t> offset_of_slice(const Slice& slice, const Inputs& in, const Extents& part) {
  const Extents whole = in[0].shape.extents();
  const Tensor& starts = in.descriptor(1).constant;
  if (!starts || std::ranges::any_of(slice.steps, [](int64_t step) { return step != 1; }))
    return {};
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    if (part[axis] != whole[axis] && part.product(0, axis) != 1) return {};
  }
  int64_t first = 0;
  for (int64_t i = 0; i < starts.size(); ++i) {
    const size_t axis = resolve_axis(slice.axes.empty() ? i : slice.axes[i], whole.size());
    const int64_t start = starts.integer_at(i);
    first +=
        (start < 0 ? std::max<int64_t>(start + whole[axis], 0) : start) * whole.product(axis + 1);
  }
  return {first * size_of(in[0].dtype)};
}

}  // namespace

std::vector<size_t> offsets_in_output(const Op& op, const Inputs& in) {
  const auto* concat = op.as<Concat>();
  if (concat == nullptr) return {};
  std::vector<Type> parts(in.size());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = in[i];
  return end_to_end(parts, concat->axis);
}

std::vector<size_t> offsets_in_input(const Op& op, const Inputs& in, std::span<const Type> out) {
  if (const auto* split = op.as<Split>()) return end_to_end(out, split->axis);
  const auto* slice = op.as<Slice>();
  if (slice == nullptr) return {};
  return offset_of_slice(*slice, in, out[0].shape.extents());
}

}  // namespace whimbrel
