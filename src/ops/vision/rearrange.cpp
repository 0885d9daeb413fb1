// Transforms that only move pixels, as slices and transpositions.

#include <algorithm>
#include <numeric>

#include "core/check.h"
#include "ops/vision/picture.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel::vision {
namespace {

Value reversed(Builder& builder, Value picture, int64_t axis) {
  return builder.add(Slice{{axis}, {-1}},
                     {picture, builder.integers({-1}), builder.integers({INT64_MIN})});
}

// What is added to an extent before it is divided by a patch's.
int64_t allowance(const Patches& op, int64_t side) {
  return op.remainder == Remainder::pad ? side - 1 : 0;
}

}  // namespace

Type HorizontalFlip::infer(const Inputs& in) {
  check_picture(in[0]);
  return in[0];
}

Value HorizontalFlip::decompose(Builder& builder, std::span<const Value> in) {
  return reversed(builder, in[0], 1);
}

Type VerticalFlip::infer(const Inputs& in) { return HorizontalFlip::infer(in); }

Value VerticalFlip::decompose(Builder& builder, std::span<const Value> in) {
  return reversed(builder, in[0], 0);
}

Type HwcToChw::infer(const Inputs& in) {
  require(in[0].rank() >= 3, "expected [height,width,channels], but found {}", in[0]);
  std::vector<Dim> dims = in[0].shape.dims();
  std::rotate(dims.end() - 3, dims.end() - 1, dims.end());
  return in[0].with_shape(dims);
}

Value HwcToChw::decompose(Builder& builder, std::span<const Value> in) {
  if (!in[0].shape().is_ranked()) fail(ErrorCode::unsupported, "the picture's rank is not known");
  std::vector<int64_t> perm(in[0].shape().rank());
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.end() - 3, perm.end() - 1, perm.end());
  return builder.add(Transpose{perm}, {in[0]});
}

Type Patches::infer(const Inputs& in) const {
  check_picture(in[0]);
  const Shape& shape = in[0].shape;
  check_fill({&fill, 1}, shape[2]);
  const auto [height, width] = size_of(size);
  const Dim rows = (shape[0] + allowance(*this, height)) / height;
  const Dim columns = (shape[1] + allowance(*this, width)) / width;
  return in[0].with_shape({rows * columns, height, width, shape[2]});
}

Value Patches::decompose(Builder& builder, std::span<const Value> in) const {
  const auto [height, width] = size_of(size);
  const auto list = [&](const std::vector<int64_t>& numbers) { return builder.integers(numbers); };
  const auto joined = [&](const std::vector<Value>& lists) { return builder.add(Concat{}, lists); };
  const auto count_along = [&](int64_t axis, int64_t side) {
    const Value extent = builder.add(ShapeOf{axis, axis + 1}, {in[0]});
    return builder.add(
        Div{}, {builder.add(Add{}, {extent, list({allowance(*this, side)})}), list({side})});
  };
  const Value rows = count_along(0, height);
  const Value columns = count_along(1, width);
  const Value channels = builder.add(ShapeOf{2, 3}, {in[0]});

  const Value covered =
      builder.add(Mul{}, {joined({rows, columns, channels}), list({height, width, 1})});
  const Value growth = builder.add(Sub{}, {covered, builder.add(ShapeOf{}, {in[0]})});
  const Value whole = builder.add(
      whimbrel::Pad{}, {in[0], joined({list({0, 0, 0}), growth}), builder.scalar(fill, DType::u8)});
  const Reshape reshape{.allow_zero = true};
  const Value grid = builder.add(
      reshape, {whole, joined({rows, list({height}), columns, list({width}), channels})});
  return builder.add(
      reshape, {builder.add(Transpose{{0, 2, 1, 3, 4}}, {grid}),
                joined({builder.add(Mul{}, {rows, columns}), list({height, width}), channels})});
}

}  // namespace whimbrel::vision
