#include <functional>

#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "whimbrel/ops/math.h"

namespace whimbrel {
namespace {

AxisSet reduced_axes(const Reduce& op, size_t rank) {
  return op.axes.empty() ? AxisSet().set() >> (max_rank - rank) : resolve_axes(op.axes, rank);
}

struct Axes {
  Extents shape;
  Extents strides;
};

// The elements that make one output: a line at each index of the other axes.
struct Block : Axes {
  int64_t length = 1;
  int64_t step = 0;

  template <class Total, class T, class Combine>
  Total fold(const T* first, Total total, Combine combine) const {
    if (length == 0) return total;  // the other axes of an empty tensor may be very long
    for_each_index(shape, [&](const Extents& index, int64_t /*position*/) {
      const T* line = first + offset_of(index, strides);
      Total running = total;
      for (int64_t i = 0; i < length; ++i)
        running = combine(running, static_cast<Total>(line[i * step]));
      total = running;
    });
    return total;
  }
};

template <class T>
T mean(Accumulator<T> sum, int64_t count) {
  if constexpr (std::is_integral_v<T>) {
    using Whole = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    return static_cast<T>(count == 0 ? 0 : static_cast<Whole>(sum) / static_cast<Whole>(count));
  } else {
    return static_cast<T>(sum / static_cast<double>(count));
  }
}

template <class T>
T reduce(Reduction reduction, const Block& block, const T* first) {
  using C = Comparable<T>;
  if (reduction == Reduction::max) return static_cast<T>(block.fold(first, lowest<C>, larger<C>));
  if (reduction == Reduction::min) return static_cast<T>(block.fold(first, highest<C>, smaller<C>));
  if (reduction == Reduction::product) {
    return static_cast<T>(block.fold(first, Accumulator<T>{1}, std::multiplies()));
  }
  const Accumulator<T> sum = block.fold(first, Accumulator<T>{0}, std::plus());
  return reduction == Reduction::sum ? static_cast<T>(sum)
                                     : mean<T>(sum, block.shape.product() * block.length);
}

}  // namespace

Type Reduce::infer(const Inputs& in) const {
  require(
      in[0].dtype != DType::boolean || reduction == Reduction::max || reduction == Reduction::min,
      "booleans have only a maximum and a minimum");
  const AxisSet reduced = reduced_axes(*this, in[0].rank());
  std::vector<Dim> dims;
  for (size_t axis = 0; axis < in[0].rank(); ++axis) {
    if (!reduced[axis] || keep_dims) dims.push_back(reduced[axis] ? 1 : in[0].shape[axis]);
  }
  return in[0].with_shape(dims);
}

void Reduce::evaluate(InTensors in, OutTensors out) const {
  const AxisSet reduced = reduced_axes(*this, in[0].rank());
  const Extents strides = strides_of(in[0].shape());
  Block block;
  Axes kept;
  for (size_t axis = 0; axis < in[0].rank(); ++axis) {
    if (reduced[axis] && (reduced >> (axis + 1)).none()) {
      block.length = in[0].shape()[axis];
      block.step = strides[axis];
      continue;
    }
    Axes& side = reduced[axis] ? block : kept;
    side.shape.push_back(in[0].shape()[axis]);
    side.strides.push_back(strides[axis]);
  }
  visit_number(in[0].dtype(), [&]<class T>(T) {
    const T* x = in[0].data<T>();
    T* y = out[0].data<T>();
    for_each_index(kept.shape, [&](const Extents& index, int64_t position) {
      y[position] = reduce(reduction, block, x + offset_of(index, kept.strides));
    });
  });
}

}  // namespace whimbrel
