// Resizing, transposed convolution, sampling and regions.

#include <array>

#include "formats/onnx/layers.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel::onnx {
namespace {

// Upsample, and Resize in opset 10.
Results upsample(Translation& t) {
  const Interpolate op{.sampling = t.choice("mode", {"nearest", "linear", "bilinear"}) == 0
                                       ? Sampling::nearest
                                       : Sampling::linear,
                       .coordinates = Coordinates::asymmetric,
                       .nearest = Nearest::above_if_shrinking};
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

  // An empty tensor stands for an input that is left out.
  const auto given = [&](size_t index) {
    const Value value = t.optional_input(index);
    return value && value.shape().is_ranked() && value.shape().product() == 0 ? Value() : value;
  };
  const Value region = given(1);
  const Value scales = given(2);
  const Value sizes = given(3);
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
  return t.add(op, t.inputs());
}

constexpr auto translators = std::to_array<Translator>({
    {"ConvTranspose", conv_transpose},
    {"Resize", resize},
    {"Upsample", upsample},
});

}  // namespace

std::span<const Translator> spatial_translators() { return translators; }

}  // namespace whimbrel::onnx
