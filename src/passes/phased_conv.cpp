// With a stride of s, the outputs of a transposed convolution fall into s phases on each axis, and
// each phase is a plain convolution of the input with every s-th tap. One Conv computes all the
// phases as channels, or each has its own; they are then interleaved, and what is too much is
// cropped.

#include "passes/phased_conv.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "core/strides.h"
#include "ops/nn/window.h"
#include "ops/shape/transpose.h"
#include "ops/spatial/conv_transpose.h"
#include "passes/constant_inputs.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

using List = std::vector<int64_t>;

// Zeros fill the kernel out to whole phases. Past this many for each weight, they cost too much.
constexpr double max_growth = 64;

struct Phases {
  Extents strides{};
  Extents dilations{};
  Extents taps{};  // of each phase
  List pads;       // of the Conv
  List crops;      // as the amounts of a Pad, channels last
  double growth = 1;
};

std::optional<Phases> phases_of(const ConvTranspose& op, const Shape& input,
                                const Extents& weights) {
  const size_t count = weights.size() - 2;
  Phases phases{.pads = List(2 * count), .crops = List(2 * weights.size())};
  for (size_t axis = 0; axis < count; ++axis) {
    const int64_t kernel = weights[axis + 2];
    const SpreadAxis along(op, axis, input[first_spatial_axis(op.layout) + axis], kernel);
    if (!along.crop_begin.is_constant() || !along.crop_end.is_constant()) return std::nullopt;
    const int64_t step = along.stride;
    const int64_t span = (kernel - 1) * along.dilation + 1;
    const int64_t taps = ceil_div(span, step);
    const int64_t skipped = std::min(along.crop_begin.value() / step, taps - 1);
    const int64_t tail = span - along.crop_end.value();  // outputs from the last input on
    if (tail <= 0) return std::nullopt;
    phases.strides.push_back(step);
    phases.dilations.push_back(along.dilation);
    phases.taps.push_back(taps);
    phases.pads[axis] = taps - 1 - skipped;
    phases.pads[count + axis] = ceil_div(tail, step) - 1;
    phases.crops[1 + axis] = skipped * step - along.crop_begin.value();
    phases.crops[weights.size() + 1 + axis] = tail - round_up(tail, step);
    phases.growth *= static_cast<double>(taps * step) / static_cast<double>(kernel);
  }
  return phases.growth <= max_growth ? std::optional(phases) : std::nullopt;
}

// The Conv's filters are ordered by group, then phase, then the group's output channel.
Tensor phase_weights(const Tensor& weights, int64_t groups, const Phases& phases) {
  const Extents& from = weights.shape();
  const Extents kernel = Extents(std::span(from).subspan(2));
  const int64_t depth = from[0] / groups;
  Extents shape{groups * phases.strides.product() * from[1], depth};
  for (const int64_t taps : phases.taps) shape.push_back(taps);
  Tensor result = Tensor::zeros(DType::f32, shape);

  for_each_index(kernel, [&](const Extents& index, int64_t number) {
    int64_t phase = 0;
    int64_t tap = 0;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      const int64_t reach = index[axis] * phases.dilations[axis];
      phase = phase * phases.strides[axis] + reach % phases.strides[axis];
      tap = (tap + 1) * phases.taps[axis] - 1 - reach / phases.strides[axis];
    }
    const float* source = weights.data<float>() + number;
    float* target = result.data<float>() + tap;
    for (int64_t input = 0; input < from[0]; ++input) {
      const int64_t first = (input / depth * phases.strides.product() + phase) * from[1];
      for (int64_t output = 0; output < from[1]; ++output) {
        target[((first + output) * depth + input % depth) * phases.taps.product()] =
            source[(input * from[1] + output) * kernel.product()];
      }
    }
  });
  return result;
}

Tensor phase_bias(const Tensor& bias, int64_t groups, const Phases& phases) {
  const Tensor shape = Tensor::of<int64_t>({groups, phases.strides.product(), 1});
  const Tensor repeated =
      evaluate(Expand{}, {bias.reshaped({groups, 1, bias.size() / groups}), shape})[0];
  return repeated.reshaped({repeated.size()});
}

// From [batch, extents..., (group, phases..., width)] to [batch, (extent, phase)..., (group,
// width)].
Value interleave(Builder& builder, Value x, int64_t groups, int64_t width, const Extents& strides) {
  const auto count = static_cast<int64_t>(strides.size());
  List split(count + 1, 0);
  if (groups > 1) split.push_back(groups);
  List perm{0};
  List factors{1};
  for (int64_t axis = 0; axis < count; ++axis) {
    perm.insert(perm.end(), {1 + axis, std::ssize(split)});
    split.push_back(strides[axis]);
    factors.push_back(strides[axis]);
  }
  if (groups > 1) perm.push_back(count + 1);
  perm.push_back(std::ssize(split));
  split.push_back(width);

  const Value leading = builder.add(ShapeOf{0, -1}, {x});
  const Value shape =
      builder.add(Concat{}, {builder.add(Mul{}, {leading, builder.integers(factors)}),
                             builder.integers({groups * width})});
  if (!std::ranges::is_sorted(perm)) {
    x = builder.add(Transpose{perm}, {builder.add(Reshape{}, {x, builder.integers(split)})});
  }
  return builder.add(Reshape{.allow_zero = true}, {x, shape});
}

// Apart, the phases skip the zeros that fill them out, and those of a depthwise layer are
// depthwise.
bool are_better_apart(const Phases& phases, int64_t groups, const Extents& weights) {
  const int64_t count = phases.strides.product();
  return count > 1 && count <= 16 &&
         (groups > 1 || (phases.growth > 1.3 && weights[0] >= 32 && weights[1] >= 16));
}

// The same as `conv` with these constants, but with its channels ordered by phase first.
Value convolve_apart(Builder& builder, const Conv& conv, Value x,
                     const std::vector<Tensor>& constants, const Phases& phases,
                     const Extents& original) {
  std::vector<Value> parts;
  for_each_index(phases.strides, [&](const Extents& phase, int64_t number) {
    List filters(conv.groups * original[1]);
    for (int64_t i = 0; i < std::ssize(filters); ++i)
      filters[i] =
          (i / original[1] * phases.strides.product() + number) * original[1] + i % original[1];
    Conv own = conv;
    List firsts(original.size(), 0);
    for (size_t axis = 0; axis < phase.size(); ++axis) {
      const int64_t furthest = (phases.taps[axis] - 1) * phases.strides[axis] + phase[axis];
      if (furthest <= (original[axis + 2] - 1) * phases.dilations[axis] || own.pads[axis] == 0)
        continue;
      firsts[axis + 2] = 1;
      --own.pads[axis];
    }
    std::vector inputs{x};
    for (const Tensor& all : constants) {
      Tensor chosen = evaluate(Gather{}, {all, Tensor::of(filters)})[0];
      if (chosen.rank() > 1)
        chosen = evaluate(
            Slice{}, {chosen, Tensor::of(firsts), Tensor::of(List(firsts.size(), INT64_MAX))})[0];
      inputs.push_back(builder.constant(chosen));
    }
    parts.push_back(builder.add(own, inputs));
  });
  return builder.add(Concat{-1}, parts);
}

Value lower(Builder& builder, const ConvTranspose& op, Node node, const Phases& phases) {
  const Tensor& weights = node.input(1).constant();
  const bool is_first = op.layout == Layout::channels_first;
  const size_t rank = weights.rank();
  Value y = is_first ? builder.add(Transpose{moving_axis(rank, 1, rank - 1)}, {node.input(0)})
                     : node.input(0);
  std::vector constants{phase_weights(weights, op.groups, phases)};
  if (const Value bias = node.input(2))
    constants.push_back(phase_bias(bias.constant(), op.groups, phases));
  const Conv conv{.pads = phases.pads, .groups = op.groups, .layout = Layout::channels_last};
  const int64_t width = weights.shape()[1];
  if (are_better_apart(phases, op.groups, weights.shape())) {
    y = convolve_apart(builder, conv, y, constants, phases, weights.shape());
    y = interleave(builder, y, 1, op.groups * width, phases.strides);
  } else {
    std::vector inputs{y};
    for (const Tensor& constant : constants) inputs.push_back(builder.constant(constant));
    y = builder.add(conv, inputs);
    if (phases.strides.product() > 1) y = interleave(builder, y, op.groups, width, phases.strides);
  }
  if (std::ranges::min(phases.crops) < 0)
    y = builder.add(Pad{}, {y, builder.integers(phases.crops)});
  return is_first ? builder.add(Transpose{moving_axis(rank, rank - 1, 1)}, {y}) : y;
}

}  // namespace

void lower_conv_transpose(Graph& graph, const std::string& backend) {
  for (const Node node : graph.nodes()) {
    const auto* op = node.op().as<ConvTranspose>();
    if (op == nullptr || node.is_removed() || node.backend() != backend) continue;
    const Shape& input = node.input(0).shape();
    const Tensor& weights = node.input(1).constant();
    if (!has_constant_weights(node) || weights.dtype() != DType::f32 || weights.size() == 0 ||
        !input.is_ranked() || 2 * input.rank() - (op->groups > 1 ? 1 : 2) > max_rank) {
      continue;
    }
    if (const std::optional<Phases> phases = phases_of(*op, input, weights.shape())) {
      Builder builder(graph, node);
      graph.replace(node.output(), lower(builder, *op, node, *phases));
    }
  }
}

}  // namespace whimbrel
