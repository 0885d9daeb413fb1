#include <algorithm>
#include <array>

#include "core/dispatch.h"
#include "ops/checks.h"
#include "ops/math/accumulator.h"
#include "ops/nn/sliding.h"

namespace whimbrel {
namespace {

// Neighbouring filters share the walk over the taps, and their sums do not wait for each other.
constexpr int64_t filters_at_once = 8;

template <class T>
class Convolution {
 public:
  Convolution(const Conv& conv, InTensors in, Tensor& out)
      : weights_shape_(in[1].shape()),
        kernel_(std::span(weights_shape_).subspan(2)),
        kernel_strides_(strides_of(kernel_)),
        sliding_(Window(conv, kernel_.size()), kernel_, in[0].shape(), conv.layout),
        out_strides_(out.shape(), conv.layout),
        filters_per_group_(weights_shape_[0] / conv.groups),
        x_(in[0].data<T>()),
        weights_(in[1].data<T>()),
        bias_(in.size() > 2 && in[2] ? in[2].data<T>() : nullptr),
        y_(out.data<T>()) {}

  void run(int64_t image) const {
    for (int64_t filter = 0, count = 0; filter < weights_shape_[0]; filter += count) {
      count = std::min(filters_at_once, filters_per_group_ - filter % filters_per_group_);
      for_each_index(sliding_.positions(), [&](const Extents& position, int64_t /*number*/) {
        apply_filters(image, filter, count, position);
      });
    }
  }

 private:
  // The filters [first, first + count) belong to one group.
  void apply_filters(int64_t image, int64_t first, int64_t count, const Extents& position) const {
    const ImageStrides& strides = sliding_.input_strides();
    const int64_t channels = weights_shape_[1];
    const int64_t taps = kernel_.product();
    const T* x =
        x_ + image * strides.batch + first / filters_per_group_ * channels * strides.channel;

    std::array<double, filters_at_once> sums{};
    sliding_.for_each_tap(position, [&](int64_t offset, const Extents& tap) {
      const T* weights = weights_ + first * channels * taps + offset_of(tap, kernel_strides_);
      for (int64_t channel = 0; channel < channels; ++channel) {
        const double value = widen(x[offset + channel * strides.channel]);
        for (int64_t i = 0; i < count; ++i) {
          sums[i] += value * widen(weights[(i * channels + channel) * taps]);
        }
      }
    });

    T* y = y_ + image * out_strides_.batch + offset_of(position, out_strides_.spatial);
    for (int64_t i = 0; i < count; ++i) {
      const double bias = bias_ != nullptr ? widen(bias_[first + i]) : 0;
      y[(first + i) * out_strides_.channel] = static_cast<T>(sums[i] + bias);
    }
  }

  Extents weights_shape_;
  Extents kernel_;
  Extents kernel_strides_;
  Sliding sliding_;
  ImageStrides out_strides_;
  int64_t filters_per_group_;
  const T* x_;
  const T* weights_;
  const T* bias_;
  T* y_;
};

}  // namespace

Type Conv::infer(const Inputs& in) const {
  validate_convolution(in, groups);
  const size_t rank = in[0].rank();
  const Shape& weights = in[1].shape;
  require(may_equal(weights[0] % groups, 0), "{} output channels do not divide into {} groups",
          weights[0], groups);

  Shape shape = in[0].shape;
  Dim& channels = shape[channel_axis(layout, rank)];
  require(may_equal(channels / groups, weights[1]) && may_equal(channels % groups, 0),
          "weights expect {} input channels, but the data has {}", weights[1] * groups, channels);
  channels = weights[0];
  if (in.has(2)) {
    require(may_equal(in[2].shape, {channels}), "expected a bias of shape [{}], but found {}",
            channels, in[2]);
  }

  const Window window(*this, rank - 2);
  for (size_t axis = 0; axis < rank - 2; ++axis) {
    const Dim& kernel = weights[axis + 2];
    require(!is_negative(INT32_MAX - kernel), "kernel extents must be at most {}, but one is {}",
            INT32_MAX, kernel);
    Dim& extent = shape[first_spatial_axis(layout) + axis];
    extent = window.output_extent(axis, extent, kernel);
  }
  return in[0].with_shape(shape);
}

void Conv::evaluate(InTensors in, OutTensors out) const {
  visit_float(in[0].dtype(), [&]<class T>(T) {
    const Convolution<T> convolution(*this, in, out[0]);
    for (int64_t image = 0; image < in[0].shape()[0]; ++image) convolution.run(image);
  });
}

}  // namespace whimbrel
