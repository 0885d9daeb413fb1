#pragma once

// Walks a window over a concrete tensor, for the reference kernels of Conv and Pool.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/strides.h"
#include "ops/nn/window.h"

namespace whimbrel {

/// The strides of a tensor with a batch axis, a channel axis and spatial axes, in either layout.
struct ImageStrides {
  ImageStrides(const Extents& shape, Layout layout)
      : batch(shape.product(1)), channel(shape.product(channel_axis(layout, shape.size()) + 1)) {
    for (size_t axis = 0; axis + 2 < shape.size(); ++axis) {
      spatial.push_back(shape.product(first_spatial_axis(layout) + axis + 1));
    }
  }

  int64_t batch;
  int64_t channel;
  Extents spatial;
};

class Sliding {
 public:
  Sliding(const Window& window, const Extents& kernel, const Extents& input, Layout layout)
      : input_strides_(input, layout) {
    for (size_t axis = 0; axis < kernel.size(); ++axis) {
      axes_[axis] = window.resolve(axis, input[first_spatial_axis(layout) + axis], kernel[axis]);
      positions_.push_back(axes_[axis].output);
    }
  }

  const ImageStrides& input_strides() const { return input_strides_; }
  /// The spatial extents of the output.
  const Extents& positions() const { return positions_; }

  /// Calls `body(offset in the image, index in the kernel)` for each tap of the window at
  /// `position` that is not in the padding.
  template <class Body>
  void for_each_tap(const Extents& position, Body&& body) const {
    Extents origins = position;
    Extents firsts = position;
    Extents counts = position;
    for (size_t axis = 0; axis < position.size(); ++axis) {
      const WindowAxis& along = axes_[axis];
      origins[axis] = position[axis] * along.stride - along.pad_begin;
      firsts[axis] = taps_before(along, origins[axis], 0);
      counts[axis] = taps_before(along, origins[axis], along.input) - firsts[axis];
    }
    Extents tap = position;
    for_each_index(counts, [&](const Extents& index, int64_t /*position*/) {
      int64_t offset = 0;
      for (size_t axis = 0; axis < index.size(); ++axis) {
        tap[axis] = firsts[axis] + index[axis];
        offset += (origins[axis] + tap[axis] * axes_[axis].dilation) * input_strides_.spatial[axis];
      }
      body(offset, tap);
    });
  }

  /// How many taps of the window at `position` are in the image or its padding.
  double padded_tap_count(const Extents& position) const {
    double count = 1;
    for (size_t axis = 0; axis < position.size(); ++axis) {
      const WindowAxis& along = axes_[axis];
      const int64_t origin = position[axis] * along.stride - along.pad_begin;
      count *= static_cast<double>(taps_before(along, origin, along.input + along.pad_end));
    }
    return count;
  }

 private:
  static int64_t taps_before(const WindowAxis& along, int64_t origin, int64_t limit) {
    return std::min(ceil_div(std::max<int64_t>(limit - origin, 0), along.dilation), along.kernel);
  }

  std::array<WindowAxis, max_rank> axes_{};
  ImageStrides input_strides_;
  Extents positions_;
};

}  // namespace whimbrel
