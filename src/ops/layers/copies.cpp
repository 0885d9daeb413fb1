// Layers that lay out copies of their inputs.

#include "core/strides.h"
#include "ops/checks.h"
#include "ops/layers/composer.h"
#include "whimbrel/ops/layers.h"

namespace whimbrel {

Type Stack::infer(const Inputs& in) const {
  require_one_dtype(in);
  std::vector<Dim> dims = in[0].shape.dims();
  for (size_t i = 1; i < in.size(); ++i) {
    require(may_equal(in[i].shape, dims), "cannot stack {} on {}", in[i], in[0]);
    for (size_t j = 0; j < dims.size(); ++j) dims[j] = more_precise(dims[j], in[i].shape[j]);
  }
  const auto position = static_cast<ptrdiff_t>(resolve_axis(axis, dims.size() + 1));
  dims.insert(dims.begin() + position, static_cast<int64_t>(in.size()));
  return in[0].with_shape(dims);
}

Value Stack::decompose(Builder& builder, std::span<const Value> in) const {
  std::vector<Value> layers;
  for (const Value x : in) layers.push_back(builder.add(Unsqueeze{{axis}}, {x}));
  return builder.add(Concat{axis}, layers);
}

Type Tile::infer(const Inputs& in) {
  Shape shape = in[0].shape;
  const std::vector<Dim> repeats = integer_list(in.descriptor(1), shape.rank(), "repeats");
  for (size_t axis = 0; axis < shape.rank(); ++axis) shape[axis] = shape[axis] * repeats[axis];
  return in[0].with_shape(shape);
}

// Each axis gets a new one before it, which is expanded and then merged with it.
Value Tile::decompose(Builder& builder, std::span<const Value> in) {
  Composer c(builder);
  Value x = in[0];
  const Value repeats = c.cast(in[1], DType::i64);
  const int64_t rank = rank_to_compose(x);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Value count = c.add(Gather{}, {repeats, c.list({axis})});
    if (count.constant() && count.constant().integer_at(0) == 1) continue;
    const Value spread = c.add(Concat{}, {count, c.list(std::vector<int64_t>(rank - axis, 1))});
    const Value copies = c.add(Expand{}, {c.add(Unsqueeze{{axis}}, {x}), spread});
    const Value extent = c.add(Mul{}, {c.extent(x, axis), count});
    x = c.view(copies, {c.add(ShapeOf{0, axis}, {x}), extent, c.add(ShapeOf{axis + 1}, {x})});
  }
  return x;
}

Type Reverse::infer(const Inputs& in) const {
  resolve_axes(axes, in[0].rank());
  return in[0];
}

Value Reverse::decompose(Builder& builder, std::span<const Value> in) const {
  if (axes.empty()) return in[0];
  Composer c(builder);
  const std::vector<int64_t> backwards(axes.size(), -1);
  const Value past_the_start = c.list(std::vector(axes.size(), INT64_MIN));
  return c.add(Slice{axes, backwards}, {in[0], c.list(backwards), past_the_start});
}

}  // namespace whimbrel
