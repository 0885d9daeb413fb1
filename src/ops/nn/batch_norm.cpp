#include <array>
#include <numeric>

#include "core/check.h"
#include "ops/checks.h"
#include "ops/nn/window.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {

Type BatchNorm::infer(const Inputs& in) const {
  require_float(in[0], "data");
  require_min_rank(in[0], 2, "data");
  const Dim& channels = in[0].shape[channel_axis(layout, in[0].rank())];
  constexpr std::array names{"data", "a scale", "a bias", "a mean", "a variance"};
  for (size_t i = 1; i < names.size(); ++i) {
    require_float(in[i], names[i]);
    require(may_equal(in[i].shape, {channels}), "expected {} of shape [{}], but found {}", names[i],
            channels, in[i]);
  }
  return in[0];
}

Value BatchNorm::decompose(Builder& builder, std::span<const Value> in) const {
  const Value x = in[0];
  if (layout == Layout::channels_first && !x.shape().is_ranked()) {
    // With the spatial axes merged into one, the rank is known.
    const Value merged = builder.add(Reshape{}, {x, builder.integers({0, 0, -1})});
    const Value result = decompose(builder, std::array{merged, in[1], in[2], in[3], in[4]});
    return builder.add(Reshape{.allow_zero = true}, {result, builder.add(ShapeOf{}, {x})});
  }

  std::vector<int64_t> spatial_axes(layout == Layout::channels_first ? x.shape().rank() - 2 : 0);
  std::iota(spatial_axes.begin(), spatial_axes.end(), 1);
  const auto per_channel = [&](Value value) {
    return spatial_axes.empty() ? value : builder.add(Unsqueeze{spatial_axes}, {value});
  };
  const DType working = x.dtype() == DType::f64 ? DType::f64 : DType::f32;
  const auto operand = [&](size_t index, DType dtype) {
    const Expression input = Expression::input(index);
    return dtype == working ? input : cast(input, working);
  };

  const Value factor =
      builder.add(Formula{operand(0, in[1].dtype()) / sqrt(operand(1, in[4].dtype()) + epsilon)},
                  {in[1], in[4]});
  const Expression y = (operand(0, x.dtype()) - operand(1, in[3].dtype())) * Expression::input(2) +
                       operand(3, in[2].dtype());
  return builder.add(Formula{x.dtype() == working ? y : cast(y, x.dtype())},
                     {x, per_channel(in[3]), per_channel(factor), per_channel(in[2])});
}

}  // namespace whimbrel
