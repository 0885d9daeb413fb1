// Quantize and Dequantize.

#include <cmath>

#include "core/strides.h"
#include "ops/checks.h"
#include "ops/quantization/formulas.h"
#include "whimbrel/graph.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

bool has_one_element(const Shape& shape) { return shape.product() == Dim(1); }

void validate_parameter(const Shape& data, const Type& parameter, int64_t axis, int64_t block) {
  if (has_one_element(parameter.shape)) return;
  Shape expected = data;
  Dim& extent = expected[resolve_axis(axis, data.rank())];
  if (block > 0) extent = (extent + (block - 1)) / block;
  if (block == 0) expected = Shape{extent};
  require(may_equal(parameter.shape, expected),
          "expected a scale and a zero point with one element or of shape {}, but found {}",
          expected, parameter);
}

void validate_parameters(const Inputs& in, DType integers, int64_t axis, int64_t block) {
  require(block >= 0 && block < beyond_any_extent, "a block of {} is out of range", block);
  require_float(in[1], "a scale");
  if (in.has(2)) validate_dtype(in[2], {integers}, "a zero point");
  for (const size_t i : {1, 2}) {
    if (in.has(i)) validate_parameter(in[0].shape, in[i], axis, block);
  }
}

// Scales may be negative, as those of 4-bit weights are.
void validate_scales(const Tensor& scales, bool divide) {
  for (int64_t i = 0; scales && i < scales.size(); ++i) {
    const double scale = scales.number_at(i);
    require(std::isfinite(scale) && (scale != 0 || !divide), "a scale cannot be {}", scale);
  }
}

// A scale or a zero point, in a shape that broadcasts to the data.
Value spread(Builder& builder, Value parameter, Value data, int64_t axis, int64_t block) {
  if (has_one_element(parameter.shape())) {
    return builder.add(Reshape{}, {parameter, builder.integers({})});
  }
  const auto along = static_cast<int64_t>(resolve_axis(axis, data.shape().rank()));
  if (block == 0) {
    std::vector<int64_t> shape(data.shape().rank() - along, 1);
    shape[0] = -1;
    return builder.add(Reshape{}, {parameter, builder.integers(shape)});
  }
  if (data.constant() && data.constant().size() > 0 && parameter.constant()) {
    // Folding lets no constant grow, so weights would otherwise be converted in every run.
    std::vector<int64_t> blocks(data.constant().shape()[along]);
    for (int64_t i = 0; i < std::ssize(blocks); ++i) blocks[i] = i / block;
    return builder.constant(evaluate(Gather{along}, {parameter.constant(), Tensor::of(blocks)})[0]);
  }
  const auto number = [&](int64_t n) { return builder.constant(Tensor::scalar(n)); };
  const Value extent = builder.add(Squeeze{}, {builder.add(ShapeOf{along, along + 1}, {data})});
  const Value positions = builder.add(Range{}, {number(0), extent, number(1)});
  return builder.add(Gather{along}, {parameter, builder.add(Div{}, {positions, number(block)})});
}

// The data, the scale, and the zero point as a float, so that each is converted just once.
std::vector<Value> operands(Builder& builder, std::span<const Value> in, DType real, int64_t axis,
                            int64_t block) {
  const Value zero = in.size() > 2 && in[2]
                         ? builder.add(Cast{real}, {spread(builder, in[2], in[0], axis, block)})
                         : builder.scalar(0, real);
  return {in[0], spread(builder, in[1], in[0], axis, block), zero};
}

// The narrowest float that holds each number of both types.
DType exact_for(DType integers, DType floats) {
  return size_of(integers) > 2 || floats == DType::f64 ? DType::f64 : DType::f32;
}

}  // namespace

Type Quantize::infer(const Inputs& in) const {
  require(is_integer(to) && size_of(to) <= 4, "cannot quantise to {}", to);
  require(bits >= 0 && bits <= static_cast<int64_t>(size_of(to)) * 8, "{} has no {} bits", to,
          bits);
  validate_parameters(in, to, axis, block);
  validate_scales(in.descriptor(1).constant, true);
  validate_dtype(in[0], {in[1].dtype}, "data");
  return {to, in[0].shape};
}

Value Quantize::decompose(Builder& builder, std::span<const Value> in) const {
  const DType real = exact_for(to, in[0].dtype());
  const Expression ratio = cast(Expression::input(0) / Expression::input(1), in[0].dtype());
  const Expression shifted = round(cast(ratio, real)) + Expression::input(2);
  return builder.add(
      Formula{cast(bits == 0 ? shifted : clamp(shifted, IntegerRange::of(to, bits)), to)},
      operands(builder, in, real, axis, block));
}

Type Dequantize::infer(const Inputs& in) const {
  require_integer(in[0], "data");
  validate_parameters(in, in[0].dtype, axis, block);
  validate_scales(in.descriptor(1).constant, false);
  return {in[1].dtype, in[0].shape};
}

Value Dequantize::decompose(Builder& builder, std::span<const Value> in) const {
  const DType real = exact_for(in[0].dtype(), in[1].dtype());
  const Expression steps = cast(Expression::input(0), real) - Expression::input(2);
  const Expression scale =
      in[1].dtype() == real ? Expression::input(1) : cast(Expression::input(1), real);
  return builder.add(Formula{cast(steps * scale, in[1].dtype())},
                     operands(builder, in, real, axis, block));
}

}  // namespace whimbrel
