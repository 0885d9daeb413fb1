#include "ops/nn/window.h"

#include <algorithm>
#include <string_view>

#include "core/check.h"
#include "ops/checks.h"

namespace whimbrel {

void validate_window_list(std::string_view name, std::span<const int64_t> list, size_t size,
                          int64_t least) {
  require(list.empty() || list.size() == size, "expected {} {}, but found {}", size, name,
          list.size());
  for (const int64_t entry : list) {
    require(entry >= least && entry <= INT32_MAX, "{} must lie between {} and {}, but one is {}",
            name, least, INT32_MAX, entry);
  }
}

void validate_convolution(const Inputs& in, int64_t groups) {
  require_float(in[0], "data");
  require_one_dtype(in);
  require_min_rank(in[0], 3, "data");
  require(in[1].rank() == in[0].rank(), "expected weights of rank {}, but found {}", in[0].rank(),
          in[1]);
  require(groups >= 1 && groups <= INT32_MAX, "expected between 1 and {} groups, but found {}",
          INT32_MAX, groups);
}

Window::Window(const Conv& conv, size_t spatial_rank)
    : rank_(spatial_rank),
      strides_(conv.strides),
      dilations_(conv.dilations),
      pads_(conv.pads),
      padding_(conv.padding) {
  validate();
}

Window::Window(const Pool& pool)
    : rank_(pool.kernel.size()),
      strides_(pool.strides),
      dilations_(pool.dilations),
      pads_(pool.pads),
      padding_(pool.padding),
      ceil_mode_(pool.ceil_mode) {
  validate_window_list("kernel extents", pool.kernel, rank_, 1);
  validate();
}

void Window::validate() const {
  validate_window_list("strides", strides_, rank_, 1);
  validate_window_list("dilations", dilations_, rank_, 1);
  validate_window_list("pads", pads_, 2 * rank_, 0);
}

Dim Window::output_extent(size_t axis, const Dim& input, const Dim& kernel) const {
  require(kernel != 0, "the kernel is empty");
  const int64_t step = stride(axis);
  if (padding_ != Padding::as_given) return (input + (step - 1)) / step;

  const Dim span = (kernel - 1) * dilation(axis) + 1;
  const Dim padded = input + pad(axis) + pad(rank_ + axis);
  const Dim room = padded - span + (ceil_mode_ ? step - 1 : 0);
  // An empty axis may give an empty one.
  require(!room.is_constant() || room.value() >= (input == 0 ? -step : 0),
          "a window of {} does not fit an extent of {}, padding included", span, padded);
  Dim windows = room / step + 1;
  if (!ceil_mode_) return windows;
  // A last window that would start in the end padding is dropped.
  const Dim starts_inside = (input + pad(axis) + (step - 1)) / step;
  return max(windows - 1, min(windows, starts_inside));
}

WindowAxis Window::resolve(size_t axis, int64_t input, int64_t kernel) const {
  WindowAxis result{input,
                    output_extent(axis, input, kernel).value(),
                    kernel,
                    stride(axis),
                    dilation(axis),
                    pad(axis),
                    pad(rank_ + axis)};
  if (padding_ != Padding::as_given) {
    const int64_t reach = (result.output - 1) * result.stride + (kernel - 1) * result.dilation + 1;
    const int64_t total = std::max<int64_t>(reach - input, 0);
    result.pad_begin = padding_ == Padding::same_upper ? total / 2 : total - total / 2;
    result.pad_end = total - result.pad_begin;
  }
  return result;
}

}  // namespace whimbrel
