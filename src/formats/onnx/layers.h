#pragma once

// What the translators of several kinds of layer share.

#include <algorithm>
#include <array>

#include "formats/onnx/idioms.h"
#include "whimbrel/ops/nn.h"

namespace whimbrel::onnx {

/// Sets what convolutions and pools share, and tells whether the padding is automatic.
template <class Windowed>
bool read_window(Translation& t, Windowed& op) {
  constexpr std::array paddings{Padding::as_given, Padding::as_given, Padding::same_upper,
                                Padding::same_lower};
  const size_t auto_pad = t.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  op.padding = paddings[auto_pad];
  op.strides = t.integers("strides");
  op.dilations = t.integers("dilations");
  op.pads = t.integers("pads");
  if (auto_pad == 0) return false;
  require(std::ranges::all_of(op.pads, [](int64_t pad) { return pad == 0; }),
          "\"auto_pad\" and \"pads\" cannot both be given");
  op.pads.clear();
  return true;
}

/// The attribute "kernel_shape", if it is given, must agree with the weights in this input.
void check_kernel_shape(Translation& t, size_t input = 1);

Conv read_conv(Translation& t, size_t weights = 1);
Pool read_pool(Translation& t, Pooling pooling);

/// Whether the node names this output.
bool wants_output(const Translation& t, size_t index);

/// No value stands for no bias.
Value plus(Translation& t, Value x, Value bias);
Value reshape(Translation& t, Value x, const std::vector<int64_t>& shape);
Value reshape_like(Translation& t, Value x, Value like);
/// States a rank that an If has hidden, because the tuned kernels need to know it.
Value with_rank(Translation& t, Value x, size_t rank);
/// The elements [start, end) along an axis.
Value slice(Translation& t, Value x, int64_t axis, int64_t start, int64_t end);

}  // namespace whimbrel::onnx
