#include "ops/spatial/conv_transpose.h"

#include <array>

#include "core/dispatch.h"
#include "ops/math/accumulator.h"
#include "ops/nn/sliding.h"

namespace whimbrel {
namespace {

int64_t entry(const std::vector<int64_t>& list, size_t position, int64_t fallback) {
  return list.empty() ? fallback : list[position];
}

// The input whose `tap` lands on `position`, as an offset in its image, or -1.
int64_t source_of(std::span<const SpreadAxis> axes, const Extents& input, const Extents& strides,
                  const Extents& position, const Extents& tap) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < position.size(); ++axis) {
    const SpreadAxis& along = axes[axis];
    const int64_t origin = position[axis] + along.crop_begin.value() - tap[axis] * along.dilation;
    if (origin < 0 || origin % along.stride != 0 || origin / along.stride >= input[axis]) return -1;
    offset += origin / along.stride * strides[axis];
  }
  return offset;
}

template <class T>
void spread(const ConvTranspose& op, InTensors in, Tensor& out) {
  const Extents& weights = in[1].shape();
  const Extents kernel = Extents(std::span(weights).subspan(2));
  const auto spatial = [&](const Extents& shape) {
    return Extents(std::span(shape).subspan(first_spatial_axis(op.layout), kernel.size()));
  };
  const Extents input = spatial(in[0].shape());
  std::array<SpreadAxis, max_rank> axes{};
  for (size_t i = 0; i < kernel.size(); ++i) axes[i] = {op, i, input[i], kernel[i]};
  const ImageStrides from(in[0].shape(), op.layout);
  const ImageStrides to(out.shape(), op.layout);
  const int64_t depth = weights[0] / op.groups;
  const int64_t taps = kernel.product();

  for_each_index({in[0].shape()[0], op.groups, weights[1]}, [&](const Extents& plane, int64_t) {
    const int64_t channel = plane[1] * weights[1] + plane[2];
    const T* x = in[0].data<T>() + plane[0] * from.batch + plane[1] * depth * from.channel;
    const T* w = in[1].data<T>() + (plane[1] * depth * weights[1] + plane[2]) * taps;
    T* y = out.data<T>() + plane[0] * to.batch + channel * to.channel;
    for_each_index(spatial(out.shape()), [&](const Extents& position, int64_t /*number*/) {
      double sum = in.size() > 2 && in[2] ? widen(in[2].data<T>()[channel]) : 0;
      for_each_index(kernel, [&](const Extents& tap, int64_t number) {
        const int64_t source = source_of(axes, input, from.spatial, position, tap);
        for (int64_t i = 0; source >= 0 && i < depth; ++i) {
          sum += widen(x[source + i * from.channel]) * widen(w[i * weights[1] * taps + number]);
        }
      });
      y[offset_of(position, to.spatial)] = static_cast<T>(sum);
    });
  });
}

}  // namespace

SpreadAxis::SpreadAxis(const ConvTranspose& op, size_t axis, const Dim& input, const Dim& kernel)
    : stride(entry(op.strides, axis, 1)), dilation(entry(op.dilations, axis, 1)) {
  const Dim reach = (input - 1) * stride + (kernel - 1) * dilation + 1;
  const int64_t extra = entry(op.output_padding, axis, 0);
  if (op.output_shape.empty() && op.padding == Padding::as_given) {
    crop_begin = entry(op.pads, axis, 0);
    crop_end = entry(op.pads, op.pads.size() / 2 + axis, 0) - extra;
    output = reach - crop_begin - crop_end;
    return;
  }
  output = op.output_shape.empty() ? input * stride : op.output_shape[axis];
  const Dim excess = max(reach + extra - output, 0);
  crop_begin = op.padding == Padding::same_upper ? excess / 2 : excess - excess / 2;
  crop_end = reach - output - crop_begin;
}

Type ConvTranspose::infer(const Inputs& in) const {
  validate_convolution(in, groups);
  const size_t rank = in[0].rank();
  const Shape& weights = in[1].shape;
  require(may_equal(weights[0] % groups, 0), "{} input channels do not divide into {} groups",
          weights[0], groups);
  validate_window_list("strides", strides, rank - 2, 1);
  validate_window_list("dilations", dilations, rank - 2, 1);
  validate_window_list("pads", pads, 2 * (rank - 2), 0);
  validate_window_list("output paddings", output_padding, rank - 2, 0);
  validate_window_list("output extents", output_shape, rank - 2, 0);

  Shape shape = in[0].shape;
  Dim& channels = shape[channel_axis(layout, rank)];
  require(may_equal(channels, weights[0]), "weights expect {} input channels, but the data has {}",
          weights[0], channels);
  channels = weights[1] * groups;
  if (in.has(2)) {
    require(may_equal(in[2].shape, {channels}), "expected a bias of shape [{}], but found {}",
            channels, in[2]);
  }
  for (size_t axis = 0; axis < rank - 2; ++axis) {
    require(weights[axis + 2] != 0, "the kernel is empty");
    Dim& extent = shape[first_spatial_axis(layout) + axis];
    extent = SpreadAxis(*this, axis, extent, weights[axis + 2]).output;
  }
  return in[0].with_shape(shape);
}

void ConvTranspose::evaluate(InTensors in, OutTensors out) const {
  visit_float(in[0].dtype(), [&]<class T>(T) { spread<T>(*this, in, out[0]); });
}

}  // namespace whimbrel
