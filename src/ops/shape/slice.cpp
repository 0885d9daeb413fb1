#include <algorithm>

#include "core/strides.h"
#include "ops/checks.h"
#include "ops/shape/sources.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

size_t axis_of(const Slice& slice, size_t entry, size_t rank) {
  return resolve_axis(slice.axes.empty() ? static_cast<int64_t>(entry) : slice.axes[entry], rank);
}

int64_t step_of(const Slice& slice, size_t entry) {
  if (slice.steps.empty()) return 1;
  return std::clamp(slice.steps[entry], -beyond_any_extent, beyond_any_extent);
}

// Where a bound cuts an axis, in [0, extent]: before the element that it names, or after it when
// going backwards.
Dim cut(const Dim& bound, const Dim& extent, bool backwards) {
  if (bound.is_constant() && bound.value() >= beyond_any_extent) return extent;
  if (bound.is_constant() && bound.value() <= -beyond_any_extent) return 0;
  if (bound == extent) return extent;
  const Dim shifted = bound + (backwards ? 1 : 0);
  // An extent is never negative, even if its form does not prove that.
  const auto at_most_extent = [&](const Dim& count) { return count == 0 ? 0 : min(count, extent); };
  if (bound.is_non_negative()) return at_most_extent(shifted);
  return is_negative(bound) ? extent - at_most_extent(0 - shifted) : Dim::unknown();
}

// Unlike Python, ONNX clamps a backward start to the first element, and not to before it.
Dim start_cut(const Dim& start, const Dim& extent, bool backwards) {
  Dim position = cut(start, extent, backwards);
  return backwards && position != extent ? max(position, min(extent, 1)) : position;
}

Dim sliced_extent(const Dim& extent, const Dim& start, const Dim& end, int64_t step) {
  const bool backwards = step < 0;
  const Dim low = backwards ? cut(end, extent, true) : start_cut(start, extent, false);
  const Dim high = backwards ? start_cut(start, extent, true) : cut(end, extent, false);
  const Dim span = low == 0 || high == extent ? high - low : max(high - low, 0);
  return (span - 1) / std::abs(step) + 1;
}

}  // namespace

Type Slice::infer(const Inputs& in) const {
  const size_t rank = in[0].rank();
  resolve_axes(axes, rank);
  require(std::ranges::count(steps, 0) == 0, "a step must not be 0");
  size_t count = axes.size();
  if (axes.empty()) {
    const std::optional<std::vector<Dim>> starts = integer_list(in.descriptor(1), "starts");
    if (!starts) return in[0].with_shape(std::vector<Dim>(rank, Dim::unknown()));
    count = starts->size();
  }
  require(steps.empty() || steps.size() == count, "expected {} steps, but found {}", count,
          steps.size());
  const std::vector<Dim> starts = integer_list(in.descriptor(1), count, "starts");
  const std::vector<Dim> ends = integer_list(in.descriptor(2), count, "ends");

  Shape shape = in[0].shape;
  for (size_t i = 0; i < count; ++i) {
    Dim& extent = shape[axis_of(*this, i, rank)];
    extent = sliced_extent(extent, starts[i], ends[i], step_of(*this, i));
  }
  return in[0].with_shape(shape);
}

Strided source_of(const Slice& slice, const Extents& in, const Tensor& starts, const Extents& out) {
  Strided from{strides_of(in)};
  for (int64_t i = 0; i < starts.size(); ++i) {
    const size_t axis = axis_of(slice, i, in.size());
    const int64_t step = step_of(slice, i);
    const int64_t start = start_cut(starts.integer_at(i), in[axis], step < 0).value();
    from.first += (step < 0 ? start - 1 : start) * from.strides[axis];
    // A step that is never taken may be long enough to overflow.
    if (out[axis] > 1) from.strides[axis] *= step;
  }
  return from;
}

void Slice::evaluate(InTensors in, OutTensors out) const {
  strided_copy(in[0], source_of(*this, in[0].shape(), in[1], out[0].shape()), out[0]);
}

}  // namespace whimbrel
