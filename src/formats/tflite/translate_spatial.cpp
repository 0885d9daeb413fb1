// Pools, resizing, and the movement of blocks of pixels.

#include <algorithm>
#include <array>

#include "formats/tflite/int16.h"
#include "formats/tflite/products.h"
#include "whimbrel/ops/layers.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel::tflite {
namespace {

Pool read_pool(Translation& t, Pooling pooling) {
  const auto& options = t.options<schema::PoolOptions>();
  return {.pooling = pooling,
          .kernel = {options.height(), options.width()},
          .strides = {options.stride_h(), options.stride_w()},
          .padding = padding_of(options.padding()),
          .layout = Layout::channels_last};
}

template <Pooling Kind>
Results pool(Translation& t) {
  return t.compute(read_pool(t, Kind), {t.operand_like_output()},
                   t.options<schema::PoolOptions>().activation());
}

Results l2_pool(Translation& t) {
  const Value means = t.add(read_pool(t, Pooling::average), {t.add(Square{}, {t.real_input(0)})});
  return t.from_real(t.add(Sqrt{}, {means}), t.options<schema::PoolOptions>().activation());
}

template <class Options>
Value resized_extents(Translation& t, const Options& options) {
  require(!options.align_corners() || !options.half_pixel(),
          "it cannot both align corners and have half-pixel centres");
  require(known_rank(t.input(0)) == 4, "the input {} must have four axes", t.input(0).type());
  return viewed_as(t, as_indices(t, t.input(1)), {t.list({2})});
}

// LiteRT's kernel for signed integers steps by a multiple of 1/1024 of a pixel, and so drifts by
// several steps of the result. The same places are those of a region, in a picture whose edges are
// repeated. No value if there is no drift.
Value resize_with_drift(Translation& t, const schema::BilinearOptions& options, Value sizes) {
  constexpr int64_t unit = 1024;
  QuantizedValue x = t.operand_like_output();
  const Shape& shape = x.value.shape();
  if (!x.quantization || is_unsigned(x.value.dtype()) || !sizes.constant() ||
      !Shape{shape[1], shape[2]}.is_static()) {
    return {};
  }
  std::vector<int64_t> pads(8);
  std::vector<double> region(4);
  bool drifts = false;
  for (const size_t axis : {0, 1}) {
    const int64_t from = shape[axis + 1].value();
    const int64_t to = sizes.constant().integer_at(static_cast<int64_t>(axis));
    if (from < 1 || to < 1 || to > INT32_MAX) return {};
    const int64_t gaps = options.align_corners() && to > 1 ? 1 : 0;
    const int64_t step = (unit * (from - gaps) + (to - gaps) / 2) / (to - gaps);
    const int64_t first = options.half_pixel() ? step / 2 - unit / 2 : 0;
    drifts |= step * (to - gaps) != unit * (from - gaps);
    const int64_t margin = 2 + to / unit;
    pads[axis + 1] = pads[axis + 5] = margin;
    const auto span = static_cast<double>(unit * (from + 2 * margin - 1));
    region[axis] = static_cast<double>(unit * margin + first) / span;
    region[axis + 2] = static_cast<double>(unit * margin + first + (to - 1) * step) / span;
  }
  if (!drifts) return {};
  x.value = t.add(Pad{PadMode::edge}, {x.value, t.list(pads)});
  return t.compute(
      Interpolate{.axes = {1, 2}, .sampling = Sampling::linear, .coordinates = Coordinates::region},
      {x, {sizes}, {t.builder().constant(Tensor::of(region))}});
}

Results resize_bilinear(Translation& t) {
  const auto& options = t.options<schema::BilinearOptions>();
  const Value sizes = resized_extents(t, options);
  if (t.input(0).dtype() == DType::i16) return resize_int16(t, options, sizes);
  if (const Value resized = resize_with_drift(t, options, sizes)) return resized;
  const Interpolate op{.axes = {1, 2},
                       .sampling = Sampling::linear,
                       .coordinates = options.align_corners() ? Coordinates::align_corners
                                      : options.half_pixel()  ? Coordinates::half_pixel
                                                              : Coordinates::asymmetric};
  return t.compute(op, {t.operand_like_output(), {sizes}});
}

// Not every whole factor does: in f32, 41 steps of 1/41 fall short of the next pixel.
bool repeats_pixels(Value x, Value sizes) {
  const std::vector<Dim> wanted = sizes.descriptor().integers().value();
  for (const size_t axis : {0, 1}) {
    const Dim factor = wanted[axis] / x.shape()[axis + 1];
    if (wanted[axis] % x.shape()[axis + 1] != 0 || !factor.is_constant()) return false;
    const auto steps = static_cast<float>(factor.value());
    if (steps * (1 / steps) < 1) return false;
  }
  return true;
}

// Which pixel is the nearest hangs on ties, so unless each is simply repeated, the places are
// computed in f32 as LiteRT does.
Results resize_nearest(Translation& t) {
  const auto& options = t.options<schema::NearestOptions>();
  const Value sizes = resized_extents(t, options);
  Value x = t.input(0);
  if (!options.align_corners() && repeats_pixels(x, sizes)) {
    return t.add(
        Interpolate{
            .axes = {1, 2}, .coordinates = Coordinates::asymmetric, .nearest = Nearest::below},
        {x, sizes});
  }
  const auto real = [](size_t index) { return cast(Expression::input(index), DType::f64); };
  const auto in_f32 = [](Element number) { return cast(cast(number, DType::f32), DType::f64); };
  const Expression scale =
      options.align_corners() ? (real(1) - 1) / maximum(real(2) - 1, 1) : real(1) / real(2);
  const Expression place = in_f32((real(0) + (options.half_pixel() ? 0.5 : 0)) * in_f32(scale));
  const Expression nearest = floor(place + (options.align_corners() ? 0.5 : 0));
  const Formula source{minimum(cast(nearest, DType::i64), Expression::input(1) - 1)};
  for (const int64_t axis : {2, 1}) {
    const Value size = t.add(Gather{}, {sizes, t.list({axis - 1})});
    x = t.add(Gather{axis},
              {x, t.add(source, {count_along(t, size), extent_of(t, x, axis), size})});
  }
  return x;
}

template <class Layer, class Options>
Results move_depth(Translation& t) {
  return t.add(Layer{t.options<Options>().block(), Layout::channels_last}, {t.input(0)});
}

// The margins come as a pair for each axis.
template <class Layer>
Layer batch_layer(Translation& t) {
  return {integers_in(t.input(1), "block"),
          integers_in(t.transposed(t.input(2), {1, 0}), "margins"), Layout::channels_last};
}

Results space_to_batch(Translation& t) {
  const Value x = t.input(0);
  const std::optional<QuantizedResult> result = t.quantized_result();
  const double zero = result ? static_cast<double>(result->quantization.zero_points[0]) : 0;
  return t.add(batch_layer<SpaceToBatch>(t), {x, t.scalar(zero, x)});
}

Results batch_to_space(Translation& t) { return t.add(batch_layer<BatchToSpace>(t), {t.input(0)}); }

constexpr auto translators = std::to_array<Translator>({
    {"AVERAGE_POOL_2D", pool<Pooling::average>},
    {"BATCH_TO_SPACE_ND", batch_to_space},
    {"DEPTH_TO_SPACE", move_depth<DepthToSpace, schema::DepthToSpaceOptions>},
    {"L2_POOL_2D", l2_pool},
    {"MAX_POOL_2D", pool<Pooling::max>},
    {"RESIZE_BILINEAR", resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
    {"SPACE_TO_BATCH_ND", space_to_batch},
    {"SPACE_TO_DEPTH", move_depth<SpaceToDepth, schema::SpaceToDepthOptions>},
});

}  // namespace

std::span<const Translator> spatial_translators() { return translators; }

}  // namespace whimbrel::tflite
