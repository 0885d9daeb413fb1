#include "core/dispatch.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "ops/nn/sliding.h"

namespace whimbrel {
namespace {

template <class T>
T window_max(const Sliding& sliding, const Extents& position, const T* x) {
  Comparable<T> best = lowest<Comparable<T>>;
  sliding.for_each_tap(position, [&](int64_t offset, const Extents& /*tap*/) {
    best = larger(best, static_cast<Comparable<T>>(x[offset]));
  });
  return static_cast<T>(best);
}

template <class T>
T window_mean(const Sliding& sliding, const Extents& position, const T* x, bool count_padding) {
  double sum = 0;
  double count = 0;
  sliding.for_each_tap(position, [&](int64_t offset, const Extents& /*tap*/) {
    sum += widen(x[offset]);
    ++count;
  });
  return static_cast<T>(sum / (count_padding ? sliding.padded_tap_count(position) : count));
}

// Sets each output to `combine(sliding, position, its input channel)`.
template <class T, class Combine>
void slide(const Pool& pool, const Tensor& in, Tensor& out, Combine combine) {
  const Sliding sliding(Window(pool), Extents(pool.kernel), in.shape(), pool.layout);
  const ImageStrides& from = sliding.input_strides();
  const ImageStrides to(out.shape(), pool.layout);
  const Extents planes{in.shape()[0], in.shape()[channel_axis(pool.layout, in.rank())]};
  for_each_index(planes, [&](const Extents& plane, int64_t /*number*/) {
    const T* x = in.data<T>() + plane[0] * from.batch + plane[1] * from.channel;
    T* y = out.data<T>() + plane[0] * to.batch + plane[1] * to.channel;
    for_each_index(sliding.positions(), [&](const Extents& position, int64_t /*number*/) {
      y[offset_of(position, to.spatial)] = combine(sliding, position, x);
    });
  });
}

}  // namespace

Type Pool::infer(const Inputs& in) const {
  if (pooling == Pooling::average) require_float(in[0], "data");
  require_min_rank(in[0], 3, "data");
  require(kernel.size() == in[0].rank() - 2, "expected {} kernel extents, but found {}",
          in[0].rank() - 2, kernel.size());
  const Window window(*this);
  Shape shape = in[0].shape;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    Dim& extent = shape[first_spatial_axis(layout) + axis];
    extent = window.output_extent(axis, extent, kernel[axis]);
  }
  return in[0].with_shape(shape);
}

void Pool::evaluate(InTensors in, OutTensors out) const {
  if (pooling == Pooling::max) {
    visit_number(in[0].dtype(), [&]<class T>(T) { slide<T>(*this, in[0], out[0], window_max<T>); });
    return;
  }
  visit_float(in[0].dtype(), [&]<class T>(T) {
    slide<T>(*this, in[0], out[0], [&](const Sliding& sliding, const Extents& at, const T* x) {
      return window_mean(sliding, at, x, count_padding);
    });
  });
}

}  // namespace whimbrel
