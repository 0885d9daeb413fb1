#include "backends/opencl/view.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "core/strides.h"

namespace whimbrel::opencl {

View View::input(const Operation& operation, size_t index) {
  return input(operation, index, operation.in[index].rank());
}

View View::input(const Operation& operation, size_t index, size_t rank) {
  const Type& type = operation.in[index];
  return {{Place::Kind::input, index}, type.dtype, broadcast_strides(shape_of(type), rank)};
}

View View::output(const Operation& operation, size_t index) {
  const Type& type = operation.out[index];
  return {{Place::Kind::output, index}, type.dtype, strides_of(shape_of(type))};
}

View View::of(const Tensor& on_device) {
  return {{Place::Kind::own, 0, on_device}, on_device.dtype(), strides_of(on_device.shape())};
}

View View::as_bits() const {
  constexpr std::array bits{DType::u8, DType::u16, DType::u32, DType::u64};
  return {place, bits.at(std::countr_zero(size_of(dtype))), strides, first};
}

std::vector<Axis> merged(const Extents& shape, const Extents& strides) {
  std::vector<Axis> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!axes.empty() && axes.back().stride == strides[axis] * shape[axis]) {
      axes.back() = {axes.back().extent * shape[axis], strides[axis]};
    } else {
      axes.push_back({shape[axis], strides[axis]});
    }
  }
  return axes;
}

int64_t widest_run(const Extents& shape, const View& view, int64_t limit) {
  std::vector<Axis> axes = merged(shape, view.strides);
  if (axes.empty()) return 1;
  const Axis inner = axes.back();
  axes.pop_back();
  int64_t width = std::gcd(limit, inner.extent);
  if (inner.stride != 1) return inner.stride == 0 ? width : 1;
  for (const Axis& outer : axes) width = std::gcd(width, outer.stride);
  return std::gcd(width, view.first);
}

bool is_contiguous(const Extents& shape, const View& view) {
  const std::vector<Axis> axes = merged(shape, view.strides);
  return !axes.empty() && axes.back().stride == 1;
}

int64_t preferred_width(DType dtype) { return size_of(dtype) <= 2 ? 8 : 4; }

Extents part_of(const Extents& list, size_t first, size_t last) {
  return Extents(std::span(list).first(std::min(last, list.size())).subspan(first));
}

Extents moved_last(Extents list, size_t entry) {
  std::rotate(list.begin() + entry, list.begin() + entry + 1, list.end());
  return list;
}

}  // namespace whimbrel::opencl
