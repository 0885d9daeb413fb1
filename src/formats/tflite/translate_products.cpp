// Convolutions and matrix products.

#include <array>

#include "formats/tflite/products.h"
#include "ops/spatial/conv_transpose.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tflite {
namespace {

QuantizedValue required_operand(Translation& t, size_t index) {
  return {t.input(index), t.operand(index).quantization};
}

template <class Options>
Conv planar_conv(const Options& options) {
  return {.strides = {options.stride_h(), options.stride_w()},
          .dilations = {options.dilation_h(), options.dilation_w()},
          .padding = padding_of(options.padding()),
          .layout = Layout::channels_last};
}

// Files do not state the groups. They follow from the channels of the data and of a filter.
// Where only a run can tell the data's channels, its declaration stands in.
Value convolve(Translation& t, Conv op, const std::vector<int64_t>& perm, Activation activation) {
  const Product product{.data = required_operand(t, 0),
                        .weights = rearranged(t, t.operand(1), perm),
                        .activation = activation};
  if (known_rank(product.data.value) == std::ssize(perm)) {
    Dim channels = product.data.value.shape().back();
    const Extents declared = extents_of(t.input_tensor(0));
    if (!channels.is_constant() && declared.size() == perm.size()) channels = declared.back();
    const Dim groups = channels / product.weights.value.shape()[1];
    if (groups.is_constant() && groups.value() > 1) op.groups = groups.value();
  }
  return add_product(t, op, product);
}

Results conv(Translation& t) {
  const auto& options = t.options<schema::ConvOptions>();
  return convolve(t, planar_conv(options), {0, 3, 1, 2}, options.activation());
}

Results depthwise_conv(Translation& t) {
  const auto& options = t.options<schema::DepthwiseOptions>();
  return convolve(t, planar_conv(options), {3, 0, 1, 2}, options.activation());
}

template <class Layer>
Layer solid_layer(const schema::Conv3DOptions& options) {
  return {.strides = {options.stride_d(), options.stride_h(), options.stride_w()},
          .dilations = {options.dilation_d(), options.dilation_h(), options.dilation_w()},
          .padding = padding_of(options.padding()),
          .layout = Layout::channels_last};
}

Results conv_3d(Translation& t) {
  const auto& options = t.options<schema::Conv3DOptions>();
  return convolve(t, solid_layer<Conv>(options), {4, 3, 0, 1, 2}, options.activation());
}

// For extents that only a run can tell: makes the largest output that there could be, and crops it.
Value spread_and_crop(Translation& t, ConvTranspose op, const Product& product, Value wanted) {
  op.padding = Padding::as_given;
  for (const int64_t stride : op.strides) op.output_padding.push_back(stride - 1);
  const Value whole = add_product(t, op, product);
  const std::vector<int64_t> axes = axes_between(1, known_rank(whole) - 1);
  const Value extents = t.add(Gather{}, {as_indices(t, wanted), t.list(axes)});
  constexpr auto in = Expression::input;
  const Value starts = t.add(Formula{maximum(in(0) - in(1) - in(2), 0) / 2},
                             {t.add(ShapeOf{1, -1}, {whole}), t.list(op.output_padding), extents});
  return t.add(Slice{axes}, {whole, starts, t.add(Add{}, {starts, extents})});
}

// Inputs: the output's shape, weights, data and a bias.
Value spread(Translation& t, ConvTranspose op, const std::vector<int64_t>& perm,
             Activation activation) {
  const Product product{.data = required_operand(t, 2),
                        .weights = rearranged(t, t.operand(1), perm),
                        .bias_input = 3,
                        .activation = activation};
  const Shape& data = product.data.value.shape();
  const Shape& weights = product.weights.value.shape();
  const std::optional<std::vector<Dim>> dims = t.input(0).descriptor().integers();
  require(dims && dims->size() == weights.rank() && data.rank() == weights.rank(),
          "the data {} and the shape of the output must have {} axes", data, weights.rank());
  const Shape spatial = std::vector(dims->begin() + 1, dims->end() - 1);
  // The convolution that this undoes must give the data's extents.
  for (size_t axis = 0; axis < spatial.rank(); ++axis) {
    const SpreadAxis along(op, axis, data[axis + 1], weights[axis + 2]);
    const Dim slack = op.padding == Padding::as_given ? spatial[axis] - along.output
                                                      : along.output - spatial[axis];
    require(!slack.is_constant() || (slack.value() >= 0 && slack.value() < along.stride),
            "the data {} cannot give an output of {} pixels with these strides and this padding",
            data, spatial);
  }
  if (spatial.is_static()) {
    const Extents extents = spatial.extents();
    op.output_shape = {extents.begin(), extents.end()};
    op.padding = Padding::same_upper;
  }
  for (size_t axis = 0; axis < spatial.rank(); ++axis) {
    if (SpreadAxis(op, axis, data[axis + 1], weights[axis + 2]).output != spatial[axis]) {
      return spread_and_crop(t, op, product, t.input(0));
    }
  }
  return add_product(t, op, product);
}

Results transpose_conv(Translation& t) {
  const auto& options = t.options<schema::TransposeConvOptions>();
  const ConvTranspose op{.strides = {options.stride_h(), options.stride_w()},
                         .padding = padding_of(options.padding()),
                         .layout = Layout::channels_last};
  return spread(t, op, {3, 0, 1, 2}, options.activation());
}

Results transpose_conv_3d(Translation& t) {
  const auto& options = t.options<schema::Conv3DOptions>();
  return spread(t, solid_layer<ConvTranspose>(options), {4, 3, 0, 1, 2}, options.activation());
}

// Unless its axes are kept, the data is cut into rows as long as those of the weights.
Results fully_connected(Translation& t) {
  const auto& options = t.options<schema::FullyConnectedOptions>();
  if (options.has_shuffled_weights()) refuse("a shuffled layout of weights");
  if (count_of(options.quant_spec()) > 0) refuse("the option quant_spec");
  Product product{.data = required_operand(t, 0),
                  .weights = rearranged(t, t.operand(1), {1, 0}),
                  .activation = options.activation(),
                  .symmetric = !options.asymmetric_inputs()};
  Value& x = product.data.value;
  const Value weights = product.weights.value;
  const bool has_rows = x.shape().rank() == 2 && x.shape()[1] == weights.shape()[0];
  if (!options.keep_dims() && !has_rows) {
    const std::string name = x.name();
    x = viewed_as(t, x, {t.list({-1}), extent_of(t, weights, 0)});
    t.builder().graph().set_name(x, name);
  }
  return add_product(t, MatMul{}, product);
}

Results batch_matmul(Translation& t) {
  const auto& options = t.options<schema::BatchMatMulOptions>();
  const auto matrices = [&](size_t index, bool are_transposed) {
    std::vector<int64_t> perm = axes_between(0, known_rank(t.input(index)));
    require(perm.size() >= 2, "input {} must have at least two axes", index);
    std::swap(perm.back(), perm[perm.size() - 2]);
    return are_transposed ? rearranged(t, t.operand(index), perm) : t.operand(index);
  };
  const Product product{.data = matrices(0, options.transpose_a()),
                        .weights = matrices(1, options.transpose_b()),
                        .symmetric = !options.asymmetric_inputs()};
  if (t.output_dtype() != DType::i32) return add_product(t, MatMul{}, product);
  // The sums of bytes, as they are.
  for (const QuantizedValue& x : {product.data, product.weights}) {
    require(!x.quantization || x.quantization->zero_points == std::vector<int64_t>{0},
            "tensor \"{}\" must have the zero point 0 for a result of i32", x.value.name());
  }
  return t.add(IntegerMatMul{}, {product.data.value, product.weights.value});
}

constexpr auto translators = std::to_array<Translator>({
    {"BATCH_MATMUL", batch_matmul},
    {"CONV_2D", conv},
    {"CONV_3D", conv_3d},
    {"CONV_3D_TRANSPOSE", transpose_conv_3d},
    {"DEPTHWISE_CONV_2D", depthwise_conv},
    {"FULLY_CONNECTED", fully_connected},
    {"TRANSPOSE_CONV", transpose_conv},
});

}  // namespace

std::span<const Translator> products_translators() { return translators; }

}  // namespace whimbrel::tflite
