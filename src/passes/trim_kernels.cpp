// A widely dilated kernel, or any on a tiny map, has outer taps that only ever see padding. They
// are cut off.

#include <algorithm>

#include "core/strides.h"
#include "ops/nn/window.h"
#include "passes/rewrites.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

Value trim_kernel(Builder& builder, Node node) {
  const auto* conv = node.op().as<Conv>();
  if (conv == nullptr || !node.input(1).constant() || !node.input(0).shape().is_ranked()) return {};
  const Extents kernel = node.input(1).constant().shape();
  const size_t count = kernel.size() - 2;
  const Window window(*conv, count);
  Conv trimmed = *conv;
  trimmed.pads.resize(2 * count);
  std::vector<int64_t> starts(kernel.size());
  std::vector<int64_t> ends(kernel.begin(), kernel.end());
  bool is_smaller = false;
  for (size_t i = 0; i < count; ++i) {
    const Dim& extent = node.input(0).shape()[first_spatial_axis(conv->layout) + i];
    if (!extent.is_constant() && conv->padding != Padding::as_given) return {};
    if (!extent.is_constant()) continue;
    const WindowAxis axis = window.resolve(i, extent.value(), kernel[i + 2]);
    // The window that has moved furthest from some padding must still have the tap in it.
    const int64_t travel = std::max<int64_t>(axis.output - 1, 0) * axis.stride;
    const int64_t overhang =
        travel + (axis.kernel - 1) * axis.dilation + 1 - axis.pad_begin - axis.input;
    const auto idle = [&](int64_t pad) {
      return pad > travel ? std::min(ceil_div(pad - travel, axis.dilation), pad / axis.dilation)
                          : 0;
    };
    const int64_t before = idle(axis.pad_begin);
    const int64_t after = idle(overhang);
    if (before + after >= axis.kernel) return {};
    starts[i + 2] = before;
    ends[i + 2] -= after;
    trimmed.pads[i] = axis.pad_begin - before * axis.dilation;
    trimmed.pads[count + i] = axis.pad_end - after * axis.dilation;
    is_smaller |= before + after > 0;
  }
  if (!is_smaller) return {};
  trimmed.padding = Padding::as_given;
  const Value weights =
      builder.add(Slice{}, {node.input(1), builder.integers(starts), builder.integers(ends)});
  return builder.add(trimmed, {node.input(0), weights, node.input(2)});
}

}  // namespace

bool trim_kernels(Graph& graph) { return rewrite_f32_nodes(graph, trim_kernel); }

}  // namespace whimbrel
