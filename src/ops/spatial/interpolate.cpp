#include <cmath>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "ops/spatial/resampling.h"

namespace whimbrel {
namespace {

// The product is rounded to a float first, so that 10 * 0.7f is 7 as its author meant.
Dim scaled_extent(const Dim& extent, double scale) {
  constexpr auto limit = static_cast<double>(beyond_any_extent);
  require(scale > 0 && scale < limit, "expected scales above 0 and below {}, but one is {}", limit,
          scale);
  if (scale == std::floor(scale)) return extent * static_cast<int64_t>(scale);
  if (extent.is_constant()) {
    const double product = std::min(static_cast<double>(extent.value()) * scale, limit);
    return static_cast<int64_t>(static_cast<float>(product));
  }
  const double divisor = 1 / scale;
  const bool divides = divisor == std::floor(divisor) && divisor < limit;
  return divides ? extent / static_cast<int64_t>(divisor) : Dim::unknown();
}

Dim fitted_extent(const Interpolate& op, const Shape& input, size_t axis, const Tensor& sizes) {
  Extents extents = Extents::filled(input.rank(), 1);
  for (int64_t entry = 0; entry < sizes.size(); ++entry) {
    const size_t other = resampled_axis(op, entry, input.rank());
    if (!input[other].is_constant()) return Dim::unknown();
    extents[other] = input[other].value();
  }
  const double exact = common_scale(op, extents, sizes) * static_cast<double>(extents[axis]);
  return std::llround(std::min(exact, static_cast<double>(beyond_any_extent)));
}

template <class T>
T narrowed(double value) {
  if constexpr (std::is_integral_v<T>) {
    if (std::isnan(value) || value <= static_cast<double>(lowest<T>)) return lowest<T>;
    if (value >= static_cast<double>(highest<T>)) return highest<T>;
    value = std::nearbyint(value);
  }
  return static_cast<T>(value);
}

template <class T>
double blend(std::span<const Resampling> axes, const int64_t* index, const int64_t* stride,
             const T* x) {
  if (axes.empty()) return static_cast<double>(*x);
  double sum = 0;
  axes[0].for_each_tap(*index, [&](int64_t tap, double weight) {
    sum += weight * blend(axes.subspan(1), index + 1, stride + 1, x + tap * *stride);
  });
  return sum;
}

template <class T>
T sample(std::span<const Resampling> axes, const Extents& index, const Extents& strides,
         const T* x) {
  const Interpolate& op = *axes[0].op;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].is_outside(index[axis])) return narrowed<T>(op.outside);
  }
  if (op.sampling != Sampling::nearest) {
    return narrowed<T>(blend(axes, index.begin(), strides.begin(), x));
  }
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    axes[axis].for_each_tap(index[axis], [&](int64_t tap, double) { x += tap * strides[axis]; });
  }
  return *x;
}

}  // namespace

Type Interpolate::infer(const Inputs& in) const {
  require_min_rank(in[0], 1, "data");
  resolve_axes(axes, in[0].rank());
  const int64_t count = axes.empty() ? std::ssize(in[0].shape.dims()) : std::ssize(axes);
  require(may_equal(in[1].shape, {count}), "expected {} scales or sizes, but found {}", count,
          in[1]);
  if (coordinates == Coordinates::region) {
    require(in.has(2) && may_equal(in[2].shape, {2 * count}), "expected a region of {} numbers",
            2 * count);
  }

  const Tensor& target = in.descriptor(1).constant;
  Shape shape = in[0].shape;
  for (int64_t entry = 0; entry < count; ++entry) {
    const size_t axis = resampled_axis(*this, entry, shape.rank());
    const Dim& extent = in[0].shape[axis];
    if (is_float(in[1].dtype)) {
      shape[axis] = target ? scaled_extent(extent, target.number_at(entry)) : Dim::unknown();
    } else if (aspect == Aspect::stretch) {
      shape[axis] = integer_list(in.descriptor(1), count, "sizes")[entry];
    } else {
      shape[axis] = target ? fitted_extent(*this, in[0].shape, axis, target) : Dim::unknown();
    }
    require(extent != 0 || may_equal(shape[axis], 0), "cannot resize an empty axis to {}",
            shape[axis]);
  }
  return in[0].with_shape(shape);
}

void Interpolate::evaluate(InTensors in, OutTensors out) const {
  const auto all = Resampling::of(*this, in[0].shape(), out[0].shape(), in[1],
                                  in.size() > 2 ? in[2] : Tensor(), in[0].dtype());
  const Extents strides = strides_of(in[0].shape());
  visit_number(in[0].dtype(), [&]<class T>(T) {
    for_each_index(out[0].shape(), [&](const Extents& index, int64_t position) {
      out[0].data<T>()[position] =
          sample(std::span(all).first(index.size()), index, strides, in[0].data<T>());
    });
  });
}

}  // namespace whimbrel
