#pragma once

// Layers of neural networks.

#include <cstdint>
#include <vector>

#include "whimbrel/op.h"

namespace WHIMBREL_PUBLIC whimbrel {

/// Where the channel axis lies: NCHW or NHWC, and their like for other numbers of spatial axes.
enum class Layout : uint8_t { channels_first, channels_last };

enum class Padding : uint8_t {
  as_given,    ///< `pads` says how much.
  same_upper,  ///< Enough for ceil(extent / stride) outputs; an odd element goes at the end.
  same_lower,  ///< The same, with an odd element at the start.
};

/// Convolution over any number of spatial axes. Inputs: data; weights as [outputs, inputs / groups,
/// kernel...] in either layout; an optional bias. `pads` lists the start of each spatial axis, then
/// the end of each. Empty lists mean 1, 1 and 0 on every axis.
struct Conv {
  std::vector<int64_t> strides{};
  std::vector<int64_t> dilations{};
  std::vector<int64_t> pads{};
  Padding padding = Padding::as_given;
  int64_t groups = 1;
  Layout layout = Layout::channels_first;
  bool allows_bf16 = false;  ///< As in MatMul.
  WHIMBREL_OPERATOR(Conv, strides, dilations, pads, padding, groups, layout, allows_bf16)

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 3};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

enum class Pooling : uint8_t { max, average };

/// The maximum or mean of each window; the lists are as in Conv. NaN wins a maximum. With
/// `ceil_mode`, a last window may hang over the end, but none starts in the padding there.
/// `count_padding` makes padding, but not that overhang, count towards a mean's divisor.
struct Pool {
  Pooling pooling = Pooling::max;
  std::vector<int64_t> kernel{};
  std::vector<int64_t> strides{};
  std::vector<int64_t> dilations{};
  std::vector<int64_t> pads{};
  Padding padding = Padding::as_given;
  bool ceil_mode = false;
  bool count_padding = false;
  Layout layout = Layout::channels_first;
  WHIMBREL_OPERATOR(Pool, pooling, kernel, strides, dilations, pads, padding, ceil_mode,
                    count_padding, layout)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// Normalises with stored statistics. Inputs: data, then scale, bias, mean and variance per
/// channel.
struct BatchNorm {
  double epsilon = 1e-5;
  Layout layout = Layout::channels_first;
  WHIMBREL_OPERATOR(BatchNorm, epsilon, layout)

  static constexpr Traits traits{.min_inputs = 5};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Normalises over the axes from `axis` to the last. Inputs: data, then an optional scale and an
/// optional bias that broadcast to it.
struct LayerNorm {
  int64_t axis = -1;
  double epsilon = 1e-5;
  WHIMBREL_OPERATOR(LayerNorm, axis, epsilon)

  static constexpr Traits traits{.max_inputs = 3};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

struct Softmax {
  int64_t axis = -1;
  WHIMBREL_OPERATOR(Softmax, axis)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  void evaluate(InTensors in, OutTensors out) const;
};

/// softmax(scale * Q Kᵀ + mask) V, for Q [..., queries, depth], K [..., keys, depth] and
/// V [..., keys, width] of one rank, whose leading axes broadcast. The optional mask broadcasts to
/// [..., queries, keys]. `zero_nan_weights` sets weights that are NaN to 0, as those of a query
/// whose keys are all masked with -inf are.
struct Attention {
  double scale = 1;
  bool zero_nan_weights = false;
  WHIMBREL_OPERATOR(Attention, scale, zero_nan_weights)

  static constexpr Traits traits{.min_inputs = 3, .max_inputs = 4};
  static Type infer(const Inputs& in);
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
