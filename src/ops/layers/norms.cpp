// Normalisations that are made of reductions and formulas.

#include <cmath>

#include "core/strides.h"
#include "ops/checks.h"
#include "ops/layers/composer.h"
#include "ops/nn/window.h"
#include "whimbrel/ops/layers.h"

namespace whimbrel {
namespace {

constexpr auto input = Expression::input;

Type along_an_axis(const Type& data, int64_t axis) {
  require_float(data, "data");
  resolve_axis(axis, data.rank());
  return data;
}

// The inputs after the first have one number, or one for each channel.
Type with_channel_parameters(const Inputs& in, Layout layout, size_t min_rank) {
  require_float(in[0], "data");
  require_one_dtype(in);
  require_min_rank(in[0], min_rank, "data");
  const Shape channels{in[0].shape[channel_axis(layout, in[0].rank())]};
  for (size_t i = 1; i < in.size(); ++i) {
    if (in.has(i)) require_broadcasts_to(in[i].shape, channels, "a parameter of the channels");
  }
  return in[0];
}

Value along_channels(Composer& c, Value parameter, Value x, Layout layout) {
  if (layout == Layout::channels_last) return parameter;
  std::vector<int64_t> shape(static_cast<size_t>(rank_to_compose(x) - 1), 1);
  shape[0] = -1;
  return c.reshape(parameter, shape);
}

Value window_means(Composer& c, const LocalResponseNorm& op, Value x, size_t axes,
                   bool counts_padding) {
  Pool window{.pooling = Pooling::average,
              .kernel = std::vector(axes, op.size),
              .pads = std::vector(axes, (op.size - 1) / 2),
              .count_padding = counts_padding,
              .layout = op.layout};
  window.pads.resize(2 * axes, op.size / 2);
  if (op.within_channel) return c.add(window, {x});

  // The window slides over the channels, and the pixels lie where a pool expects its channels.
  const bool first = op.layout == Layout::channels_first;
  const Value lines =
      first ? c.reshape(x, {0, 0, -1}) : c.add(Unsqueeze{{0}}, {c.add(Flatten{-1}, {x})});
  window.layout = first ? Layout::channels_last : Layout::channels_first;
  return c.view_like(c.add(window, {lines}), x);
}

}  // namespace

Type L2Normalize::infer(const Inputs& in) const { return along_an_axis(in[0], axis); }

Value L2Normalize::decompose(Builder& builder, std::span<const Value> in) const {
  Composer c(builder);
  const Value x = c.widened(in[0]);
  const Value total = c.add(Reduce{Reduction::sum, {axis}}, {c.add(Square{}, {x})});
  const Expression norm = sqrt(maximum(input(0), epsilon));
  const Value factor = c.add(Formula{select(equal(norm, 0), 0, 1 / norm)}, {total});
  return c.cast(c.add(Mul{}, {x, factor}), in[0].dtype());
}

Type LocalResponseNorm::infer(const Inputs& in) const {
  validate_window_list("size", {&size, 1}, 1, 1);
  return with_channel_parameters(in, layout, within_channel ? 3 : 2);
}

Value LocalResponseNorm::decompose(Builder& builder, std::span<const Value> in) const {
  Composer c(builder);
  Value x = c.widened(in[0]);
  const size_t axes = within_channel ? static_cast<size_t>(rank_to_compose(x) - 2) : 1;
  if (contrast) x = c.add(Sub{}, {x, window_means(c, *this, x, axes, false)});
  const Value mean = window_means(c, *this, c.add(Square{}, {x}), axes, true);
  const Formula divide{input(0) / pow(bias + alpha * std::pow(size, axes) * input(1), beta)};
  return c.cast(c.add(divide, {x, mean}), in[0].dtype());
}

Type InstanceNorm::infer(const Inputs& in) const { return with_channel_parameters(in, layout, 3); }

Value InstanceNorm::decompose(Builder& builder, std::span<const Value> in) const {
  Composer c(builder);
  const LayerNorm over_space{2, epsilon};
  Value y;
  if (layout == Layout::channels_first) {
    y = c.add(over_space, {in[0]});
  } else {
    const Transpose swap{{0, 2, 1}};
    const Value pixels =
        c.add(Reshape{}, {in[0], c.add(Concat{}, {c.list({0, -1}), c.extent(in[0], -1)})});
    y = c.view_like(c.add(swap, {c.add(over_space, {c.add(swap, {pixels})})}), in[0]);
  }
  if (in.size() > 1 && in[1]) y = c.add(Mul{}, {y, along_channels(c, in[1], in[0], layout)});
  if (in.size() > 2 && in[2]) y = c.add(Add{}, {y, along_channels(c, in[2], in[0], layout)});
  return y;
}

Type NormalizePlanarYUV::infer(const Inputs& in) const {
  return with_channel_parameters(in, layout, 2);
}

Value NormalizePlanarYUV::decompose(Builder& builder, std::span<const Value> in) const {
  Composer c(builder);
  return c.add(
      Formula{(input(0) - input(1)) / input(2)},
      {in[0], along_channels(c, in[1], in[0], layout), along_channels(c, in[2], in[0], layout)});
}

Type LogSoftmax::infer(const Inputs& in) const { return along_an_axis(in[0], axis); }

Value LogSoftmax::decompose(Builder& builder, std::span<const Value> in) const {
  Composer c(builder);
  const Value x = c.widened(in[0]);
  const Value shifted = c.add(Sub{}, {x, c.add(Reduce{Reduction::max, {axis}}, {x})});
  const auto sum_of = [&](const Expression& formula) {
    return c.add(Reduce{Reduction::sum, {axis}}, {c.add(Formula{formula}, {shifted})});
  };
  // The peak's own 1 stays out of the sum, where it would swallow the other terms.
  const Expression is_peak = equal(input(0), 0);
  const Value logarithm =
      c.add(Formula{log1p(input(0) + (input(1) - 1))},
            {sum_of(select(is_peak, 0, exp(input(0)))), sum_of(cast(is_peak, x.dtype()))});
  return c.cast(c.add(Sub{}, {shifted, logarithm}), in[0].dtype());
}

}  // namespace whimbrel
