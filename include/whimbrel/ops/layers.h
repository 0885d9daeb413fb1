#pragma once

// Layers that are short compositions of other operators, so that every back end runs them.

#include <cstdint>
#include <vector>

#include "whimbrel/ops/math.h"
#include "whimbrel/ops/nn.h"

namespace WHIMBREL_PUBLIC whimbrel {

struct Square {
  WHIMBREL_OPERATOR(Square)
  static Expression formula(Element x) { return x * x; }
};

struct SquaredDifference {
  WHIMBREL_OPERATOR(SquaredDifference)
  static Expression formula(Element a, Element b) { return Square::formula(a - b); }
};

struct NotEqual {
  WHIMBREL_OPERATOR(NotEqual)
  static Expression formula(Element a, Element b) { return Not::formula(equal(a, b)); }
};

/// Inputs: data, of which each sample (along the first axis) is flattened; weights as [outputs,
/// inputs]; an optional bias. The output is [batch, outputs].
struct FullyConnected {
  WHIMBREL_OPERATOR(FullyConnected)

  static constexpr Traits traits{.min_inputs = 2, .max_inputs = 3};
  static Type infer(const Inputs& in);
  static Value decompose(Builder& builder, std::span<const Value> in);
};

/// How the channels of the deeper tensor are numbered.
enum class BlockOrder : uint8_t {
  position_first,  ///< (row, column, channel), as in TensorFlow, and ONNX's "DCR".
  channel_first,   ///< (channel, row, column), as in PyTorch, and ONNX's "CRD".
};

/// Spreads the channels of each pixel over a square of `block` pixels a side.
struct DepthToSpace {
  int64_t block = 1;
  Layout layout = Layout::channels_first;
  BlockOrder order = BlockOrder::position_first;
  WHIMBREL_OPERATOR(DepthToSpace, block, layout, order)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// The inverse of DepthToSpace.
struct SpaceToDepth {
  int64_t block = 1;
  Layout layout = Layout::channels_first;
  BlockOrder order = BlockOrder::position_first;
  WHIMBREL_OPERATOR(SpaceToDepth, block, layout, order)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// The Compute Library's name for SpaceToDepth.
struct Reorg {
  int64_t stride = 1;
  Layout layout = Layout::channels_first;
  WHIMBREL_OPERATOR(Reorg, stride, layout)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Pads the spatial axes as Conv does, and then makes a batch of each position within a block.
/// `block` has an entry for each spatial axis. Inputs: data, and an optional scalar to pad with.
struct SpaceToBatch {
  std::vector<int64_t> block{};
  std::vector<int64_t> pads{};
  Layout layout = Layout::channels_first;
  WHIMBREL_OPERATOR(SpaceToBatch, block, pads, layout)

  static constexpr Traits traits{.max_inputs = 2};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// The inverse of SpaceToBatch.
struct BatchToSpace {
  std::vector<int64_t> block{};
  std::vector<int64_t> crops{};
  Layout layout = Layout::channels_first;
  WHIMBREL_OPERATOR(BatchToSpace, block, crops, layout)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Cuts an axis into groups, and interleaves them.
struct ChannelShuffle {
  int64_t groups = 1;
  int64_t axis = 1;
  WHIMBREL_OPERATOR(ChannelShuffle, groups, axis)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Joins tensors of one shape along a new axis.
struct Stack {
  int64_t axis = 0;
  WHIMBREL_OPERATOR(Stack, axis)

  static constexpr Traits traits{.max_inputs = any_number};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Inputs: data, and how often to repeat it along each axis.
struct Tile {
  WHIMBREL_OPERATOR(Tile)

  static constexpr Traits traits{.min_inputs = 2, .shape_inputs = {1}};
  static Type infer(const Inputs& in);
  static Value decompose(Builder& builder, std::span<const Value> in);
};

/// Reverses the order of the elements along each of `axes`.
struct Reverse {
  std::vector<int64_t> axes{};
  WHIMBREL_OPERATOR(Reverse, axes)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// x / sqrt(max(sum of squares along `axis`, epsilon)). Zeros stay zeros.
struct L2Normalize {
  int64_t axis = -1;
  double epsilon = 1e-12;
  WHIMBREL_OPERATOR(L2Normalize, axis, epsilon)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// x / (bias + alpha * sum of squares)^beta. The sum is over `size` channels around each element
/// or, `within_channel`, over a window of its own channel that is `size` a side. With
/// `contrast`, each element first loses the mean of what its window holds, as in Jarrett's local
/// contrast normalisation.
struct LocalResponseNorm {
  int64_t size = 5;
  double alpha = 1e-4;
  double beta = 0.75;
  double bias = 1;
  Layout layout = Layout::channels_first;
  bool within_channel = false;
  bool contrast = false;
  WHIMBREL_OPERATOR(LocalResponseNorm, size, alpha, beta, bias, layout, within_channel, contrast)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// Normalises each channel of each sample over the spatial axes. Inputs: data, then an optional
/// scale and an optional bias, each a scalar or one number for each channel.
struct InstanceNorm {
  double epsilon = 1e-5;
  Layout layout = Layout::channels_first;
  WHIMBREL_OPERATOR(InstanceNorm, epsilon, layout)

  static constexpr Traits traits{.max_inputs = 3};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

/// (x - mean) / deviation. Inputs: data, then a mean and a deviation for each channel.
struct NormalizePlanarYUV {
  Layout layout = Layout::channels_first;
  WHIMBREL_OPERATOR(NormalizePlanarYUV, layout)

  static constexpr Traits traits{.min_inputs = 3};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

struct LogSoftmax {
  int64_t axis = -1;
  WHIMBREL_OPERATOR(LogSoftmax, axis)

  static constexpr Traits traits{};
  Type infer(const Inputs& in) const;
  Value decompose(Builder& builder, std::span<const Value> in) const;
};

}  // namespace WHIMBREL_PUBLIC whimbrel
