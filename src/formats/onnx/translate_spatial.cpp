// Resizing, transposed convolution, sampling and regions.

#include <algorithm>
#include <array>

#include "formats/onnx/layers.h"
#include "ops/checks.h"
#include "ops/nn/window.h"
#include "ops/shape/transpose.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/regions.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::onnx {
namespace {

// An optional input, for which exporters also write an empty tensor.
Value unless_empty(Translation& t, size_t index) {
  const Value value = t.optional_input(index);
  return value && value.shape().is_ranked() && value.shape().product() == 0 ? Value() : value;
}

// Upsample, and Resize in opset 10.
Results upsample(Translation& t) {
  // Upsample is not meant to shrink, but exporters use it so, for layers that round down.
  const bool rounds_down = t.node().op_type == "Upsample";
  const Interpolate op{.sampling = t.choice("mode", {"nearest", "linear", "bilinear"}) == 0
                                       ? Sampling::nearest
                                       : Sampling::linear,
                       .coordinates = Coordinates::asymmetric,
                       .nearest = rounds_down ? Nearest::below : Nearest::above_if_shrinking};
  const Value scales =
      t.opset() < 9 ? t.builder().constant(Tensor::of(t.numbers("scales"))) : t.input(1);
  return t.add(op, {t.input(0), scales});
}

// Each list of choices is in the order of its enumeration.
Results resize(Translation& t) {
  if (t.opset() < 11) return upsample(t);
  const Interpolate op{
      .axes = t.integers("axes"),
      .sampling = static_cast<Sampling>(t.choice("mode", {"nearest", "linear", "cubic"})),
      .coordinates = static_cast<Coordinates>(
          t.choice("coordinate_transformation_mode",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                    "tf_half_pixel_for_nn", "align_corners", "asymmetric", "tf_crop_and_resize"})),
      .nearest = static_cast<Nearest>(
          t.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      .aspect = static_cast<Aspect>(
          t.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})),
      .antialias = t.flag("antialias"),
      .exclude_outside = t.flag("exclude_outside"),
      .cubic_coefficient = t.number("cubic_coeff_a", -0.75F),
      .outside = t.number("extrapolation_value", 0)};

  const Value region = unless_empty(t, 1);
  const Value scales = unless_empty(t, 2);
  const Value sizes = unless_empty(t, 3);
  require(scales || sizes, "it needs scales or sizes");
  require(!scales || !sizes || !scales.shape().is_static(), "it cannot have both scales and sizes");
  return t.add(op, {t.input(0), sizes ? sizes : scales,
                    op.coordinates == Coordinates::region ? region : Value()});
}

Results conv_transpose(Translation& t) {
  ConvTranspose op{.output_padding = t.integers("output_padding"),
                   .output_shape = t.integers("output_shape"),
                   .groups = t.integer("group", 1)};
  read_window(t, op);
  check_kernel_shape(t);
  // Some exporters list the batch and the channels too.
  if (!op.output_shape.empty() && op.output_shape.size() == t.input(1).shape().rank() &&
      op.output_shape.size() > 2) {
    op.output_shape.erase(op.output_shape.begin(), op.output_shape.begin() + 2);
  }
  // Before opset 11, "output_shape" crops an odd element from the end, as TensorFlow does.
  if (t.opset() < 11 && !op.output_shape.empty() && op.padding == Padding::as_given) {
    op.padding = Padding::same_upper;
    op.pads.clear();
  }
  return t.add(op, t.inputs());
}

Results grid_sample(Translation& t) {
  constexpr std::array samplings{Sampling::linear, Sampling::linear, Sampling::nearest,
                                 Sampling::cubic, Sampling::cubic};
  const GridSample op{
      samplings[t.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})],
      t.flag("align_corners") ? Grid::outer_centres : Grid::outer_edges,
      static_cast<Beyond>(t.choice("padding_mode", {"zeros", "border", "reflection"}))};
  const DType dtype = t.input(0).dtype();
  const Value x = is_float(dtype) ? t.input(0) : t.cast(t.input(0), DType::f64);
  return t.cast(t.add(op, {x, t.input(1)}), dtype);
}

// Each point is the sum of the matrix's last column and of one multiple of each other column.
Results affine_grid(Translation& t) {
  const Value theta = t.widened(t.input(0));
  const Value size = t.input(1);
  require(known_rank(theta) == 3 && known_rank(size) == 1, "expected matrices and a list of sizes");
  const Dim axes = more_precise(theta.shape()[1], size.shape()[0] - 2);
  if (!axes.is_constant()) refuse("an unknown number of axes");
  require((axes == 2 || axes == 3) && may_equal(theta.shape(), {Dim::unknown(), axes, axes + 1}) &&
              may_equal(size.shape()[0], axes + 2),
          "the matrices {} do not fit the sizes {}", theta.type(), size.type());
  const int64_t rank = axes.value();
  const auto column = [&](int64_t index) {
    const Value entries = t.add(Gather{2}, {theta, t.builder().constant(Tensor::scalar(index))});
    return t.add(Unsqueeze{axes_between(1, rank + 1)}, {entries});
  };
  const Expression i = cast(Expression::input(0), theta.dtype());
  const Expression n = cast(Expression::input(1), theta.dtype());
  const Formula place{t.flag("align_corners") ? 2 * i / maximum(n - 1, 1) - 1
                                              : (2 * i + 1) / n - 1};
  Value grid = column(rank);
  for (int64_t index = rank; index-- > 0;) {
    const Value extent = slice(t, size, 0, rank + 1 - index, rank + 2 - index);
    const Value places = t.add(place, {count_along(t, extent, 0, index + 2), extent});
    grid = t.add(Add{}, {grid, t.add(Mul{}, {places, column(index)})});
  }
  return t.cast(grid, t.input(0).dtype());
}

Results roi_align(Translation& t) {
  const bool is_shifted = t.opset() >= 16 && t.choice("coordinate_transformation_mode",
                                                      {"half_pixel", "output_half_pixel"}) == 0;
  const RoiPool op{.binning = static_cast<Binning>(t.choice("mode", {"avg", "max"})),
                   .height = t.integer("output_height", 1),
                   .width = t.integer("output_width", 1),
                   .samples = t.integer("sampling_ratio", 0),
                   .scale = t.number("spatial_scale", 1),
                   .half_pixel = is_shifted};
  return t.add(op, t.inputs());
}

Results max_roi_pool(Translation& t) {
  const std::vector<int64_t> bins = t.integers("pooled_shape");
  require(bins.size() == 2, "\"pooled_shape\" must have 2 entries, but has {}", bins.size());
  const RoiPool op{.binning = Binning::whole_max,
                   .height = bins[0],
                   .width = bins[1],
                   .scale = t.number("spatial_scale", 1)};
  const Value rows = t.input(1);
  const Value pictures = t.cast(t.add(Squeeze{{1}}, {slice(t, rows, 1, 0, 1)}), DType::i64);
  return t.add(op, {t.input(0), slice(t, rows, 1, 1, INT64_MAX), pictures});
}

Results non_max_suppression(Translation& t) {
  const auto or_zero = [&](size_t index, DType dtype) {
    const Value value = unless_empty(t, index);
    return value ? value : t.builder().scalar(0, dtype);
  };
  return t.add(NonMaxSuppression{t.flag("center_point_box")},
               {t.cast(t.input(0), DType::f32), t.cast(t.input(1), DType::f32),
                or_zero(2, DType::i64), or_zero(3, DType::f32), unless_empty(t, 4)});
}

// An attribute with `size` entries, each from `least` up. That is also their default.
std::vector<int64_t> window_list(Translation& t, std::string_view name, int64_t size,
                                 int64_t least) {
  std::vector<int64_t> list = t.integers(name);
  validate_window_list(name, list, size, least);
  list.resize(size, least);
  return list;
}

Value product_of(Translation& t, Value list) { return t.add(Reduce{Reduction::product}, {list}); }

Results max_unpool(Translation& t) {
  const Value x = t.input(0);
  const int64_t rank =
      std::ssize(t.required("kernel_shape", AttributeProto::Type::integers).integers);
  const std::vector<int64_t> kernel = window_list(t, "kernel_shape", rank, 1);
  const std::vector<int64_t> strides = window_list(t, "strides", rank, 1);
  const std::vector<int64_t> pads = window_list(t, "pads", 2 * rank, 0);
  std::vector<int64_t> factors{1, 1};
  std::vector<int64_t> terms{0, 0};
  for (int64_t axis = 0; axis < rank; ++axis) {
    factors.push_back(strides[axis]);
    terms.push_back(kernel[axis] - strides[axis] - pads[axis] - pads[rank + axis]);
  }
  Value shape = t.optional_input(2);
  if (!shape)
    shape = t.add(Add{}, {t.add(Mul{}, {t.add(ShapeOf{}, {x}), t.list(factors)}), t.list(terms)});
  const Value zeros = t.add(Expand{}, {t.scalar(0, x), shape});
  const Value flat = t.add(ScatterElements{}, {reshape(t, zeros, {-1}),
                                               reshape(t, t.input(1), {-1}), reshape(t, x, {-1})});
  return reshape_like(t, flat, zeros);
}

// Adds each element of each block to its place in the padded picture, and crops that.
Results col2im(Translation& t) {
  constexpr auto in = Expression::input;
  const Value image = t.input(1);
  const Value block = t.input(2);
  if (!image.shape().is_static()) refuse("an unknown number of axes");
  const int64_t rank = image.shape().product().value();
  require_rank_limit(2 * rank);
  const Value dilations = t.list(window_list(t, "dilations", rank, 1));
  const Value strides = t.list(window_list(t, "strides", rank, 1));
  const Value pads = t.list(window_list(t, "pads", 2 * rank, 0));
  const Value before = slice(t, pads, 0, 0, rank);
  const Value padded =
      t.add(Add{}, {t.add(Add{}, {image, before}), slice(t, pads, 0, rank, 2 * rank)});
  const Value blocks = t.add(Formula{(in(0) - (in(1) - 1) * in(2) - 1) / in(3) + 1},
                             {padded, block, dilations, strides});

  Value places = t.list({0});
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto entry = [&](Value list) { return slice(t, list, 0, axis, axis + 1); };
    places = t.add(Formula{in(0) * in(1) + in(2) * in(3) + in(4) * in(5)},
                   {places, entry(padded), count_along(t, entry(block), axis, 2 * rank),
                    entry(dilations), count_along(t, entry(blocks), axis, rank), entry(strides)});
  }
  const Value x = t.input(0);
  const Value channels = t.add(Div{}, {extent_of(t, x, 1), product_of(t, block)});
  const Value planes = t.add(Concat{}, {extent_of(t, x, 0), channels});
  const Value terms =
      viewed_as(t, x, {planes, t.add(Mul{}, {product_of(t, block), product_of(t, blocks)})});
  const Value zeros = t.add(Expand{}, {t.scalar(0, x), t.add(Concat{}, {planes, padded})});
  const Value indices = t.add(Expand{}, {reshape(t, places, {-1}), t.add(ShapeOf{}, {terms})});
  const Value sums =
      t.add(ScatterElements{2, Update::add}, {reshape(t, zeros, {0, 0, -1}), indices, terms});
  return t.add(Slice{axes_between(2, rank + 2)},
               {reshape_like(t, sums, zeros), before, t.add(Add{}, {before, image})});
}

// Where each tap of each window lies before its offset: [taps, outputs..., coordinates].
Value window_points(Translation& t, const Conv& conv, Value weights, Value offsets) {
  const int64_t rank = std::ssize(conv.strides);
  Value taps = t.list({conv.pads.begin(), conv.pads.begin() + rank});
  taps = t.add(Neg{}, {taps});
  Value origins = t.list({0});
  const auto along = [&](Value source, int64_t axis, int64_t step) {
    std::vector<int64_t> direction(rank);
    direction[axis] = step;
    return t.add(
        Mul{}, {count_along(t, extent_of(t, source, axis + 2), axis, rank + 1), t.list(direction)});
  };
  for (int64_t axis = 0; axis < rank; ++axis) {
    taps = t.add(Add{}, {taps, along(weights, axis, conv.dilations[axis])});
    origins = t.add(Add{}, {origins, along(offsets, axis, conv.strides[axis])});
  }
  taps = t.add(Unsqueeze{axes_between(1, rank + 1)}, {reshape(t, taps, {-1, rank})});
  return t.cast(t.add(Add{}, {taps, origins}), offsets.dtype());
}

// Samples every tap of every window, and then needs only a pointwise convolution.
Results deform_conv(Translation& t) {
  const Value x = t.input(0);
  const Value weights = t.input(1);
  const Value offsets = t.widened(t.input(2));
  const int64_t rank = known_rank(x) - 2;
  require(rank > 0, "the input {} has no spatial axes", x.type());
  check_kernel_shape(t);
  const Conv conv{.strides = window_list(t, "strides", rank, 1),
                  .dilations = window_list(t, "dilations", rank, 1),
                  .pads = window_list(t, "pads", 2 * rank, 0),
                  .groups = t.integer("group", 1)};
  const int64_t offset_groups = t.integer("offset_group", 1);
  require(offset_groups > 0, "\"offset_group\" is {}, but must be positive", offset_groups);
  const Value outputs = t.add(ShapeOf{2}, {t.add(conv, {x, weights})});
  const Value batch = t.add(Mul{}, {extent_of(t, x, 0), t.list({offset_groups})});
  const Value taps = product_of(t, t.add(ShapeOf{2}, {weights}));

  const Transpose coordinates_last{moving_axis(rank + 3, 2, rank + 2)};
  const Value shifts =
      t.add(coordinates_last, {viewed_as(t, offsets, {batch, taps, t.list({rank}), outputs})});
  Value samples = t.add(GridSample{.grid = Grid::indices},
                        {viewed_as(t, x, {batch, t.list({-1}), t.add(ShapeOf{2}, {x})}),
                         t.add(Add{}, {shifts, window_points(t, conv, weights, offsets)})});
  if (const Value mask = t.optional_input(4)) {
    samples = t.add(Mul{}, {samples, viewed_as(t, mask, {batch, t.list({1}), taps, outputs})});
  }
  std::vector<int64_t> pointwise{0, -1};
  pointwise.resize(rank + 2, 1);
  return t.add(Conv{.groups = conv.groups},
               {viewed_as(t, samples, {extent_of(t, x, 0), t.list({-1}), outputs}),
                reshape(t, weights, pointwise), t.optional_input(3)});
}

constexpr auto translators = std::to_array<Translator>({
    {"AffineGrid", affine_grid},
    {"Col2Im", col2im},
    {"ConvTranspose", conv_transpose},
    {"DeformConv", deform_conv},
    {"GridSample", grid_sample},
    {"MaxRoiPool", max_roi_pool},
    {"MaxUnpool", max_unpool},
    {"NonMaxSuppression", non_max_suppression},
    {"Resize", resize},
    {"RoiAlign", roi_align},
    {"Upsample", upsample},
});

}  // namespace

std::span<const Translator> spatial_translators() { return translators; }

}  // namespace whimbrel::onnx
