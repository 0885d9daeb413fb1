// Every form of Lstm is one product for all steps, and then a recurrence.

#include "whimbrel/ops/lstm.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "core/integer_range.h"
#include "ops/layers/composer.h"
#include "ops/nn/recurrence.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/quantized.h"
#include "whimbrel/validate.h"

namespace whimbrel {
namespace {

size_t gate_count(const Lstm& op) { return op.coupled ? 3 : 4; }

// The recurrence's inputs, given its products and a way to get those of the layer. With a norm,
// the bias comes after that; otherwise it is in the products.
template <class Operand, class Getter>
std::vector<Operand> recurrence_inputs(Operand products, const Getter& get) {
  return {products,
          get(Lstm::state_weights),
          get(Lstm::first_state),
          get(Lstm::first_memory),
          get(Lstm::peepholes),
          Operand(),
          get(Lstm::norm),
          get(Lstm::norm) ? get(Lstm::bias) : Operand(),
          get(Lstm::projection),
          get(Lstm::projection_bias)};
}

void validate_scales(const std::vector<double>& scales, size_t count, std::string_view what) {
  validate_count(scales.size(), count, count, what);
  for (const double scale : scales) {
    require(std::isnormal(static_cast<float>(scale)) && scale > 0,
            "expected positive, finite {}, but found {}", what, scale);
  }
}

// LiteRT works these out in f32.
double factor(double a, double b, double result) {
  return static_cast<float>(a) * static_cast<float>(b) / static_cast<float>(result);
}

int64_t steps_within(double bound, double scale, float most) {
  return static_cast<int64_t>(
      std::min(static_cast<float>(bound) / static_cast<float>(scale), most));
}

IntegerRecurrence integer_steps(const Lstm& op, DType dtype, bool has_peepholes, bool has_norm) {
  const size_t gates = gate_count(op);
  validate_scales({op.data_scale, op.state_scale, op.memory_scale}, 3, "scales of data and state");
  if (has_peepholes) validate_scales(op.peephole_scales, gates - 1, "peephole_scales");
  if (has_norm) validate_scales(op.norm_scales, gates, "norm_scales");
  if (has_norm) validate_scales(op.sum_scales, gates, "sum_scales");
  const double exponent = std::round(std::log2(op.memory_scale));
  require(std::abs(std::log2(op.memory_scale) - exponent) < 1e-3,
          "the memory's scale is {}, but must be a power of two", op.memory_scale);

  const bool has_hidden = op.hidden_scale != 0;
  const double hidden_scale = has_hidden ? op.hidden_scale : op.state_scale;
  IntegerRecurrence steps{
      .coupled = op.coupled,
      .backwards = op.backwards,
      .norm_scales = op.norm_scales,
      .hidden_factor = static_cast<float>(0x1p-30 / hidden_scale),
      .projection_factor = factor(op.projection_scale, hidden_scale, op.state_scale),
      .state_zero_point = op.state_zero_point,
      .hidden_zero_point = has_hidden ? op.hidden_zero_point : op.state_zero_point,
      .weights_zero_point = op.weights_zero_point,
      .memory_bits = 15 + static_cast<int64_t>(exponent),
      .memory_clip = steps_within(op.memory_clip, op.memory_scale, INT16_MAX),
      .projection_clip = steps_within(op.projection_clip, op.state_scale, INT8_MAX)};
  const LstmGates places = LstmGates::of(steps.cell());
  for (int64_t gate = 0; gate < steps.gate_count(); ++gate) {
    const double sum_scale = has_norm ? op.sum_scales[gate] : 0x1p-12;
    steps.product_factors.push_back(factor(op.weight_scales[gate], op.data_scale, sum_scale));
    steps.state_factors.push_back(factor(op.state_weight_scales[gate], op.state_scale, sum_scale));
    if (!has_peepholes || gate == places.candidate) continue;
    steps.peephole_factors.push_back(
        factor(op.peephole_scales[places.peephole(gate)], std::exp2(exponent), sum_scale));
  }
  // In u8 the layer is one product with the data and the state side by side.
  if (dtype == DType::u8 && steps.product_factors == steps.state_factors) {
    steps.product_factors.clear();
  }
  return steps;
}

Op steps_of(const Lstm& op, DType dtype, bool has_peepholes, bool has_norm) {
  if (is_byte(dtype)) return integer_steps(op, dtype, has_peepholes, has_norm);
  return Recurrence{.cell = op.coupled ? Cell::lstm_fco : Cell::lstm_ifco,
                    .backwards = op.backwards,
                    .candidate = op.activation,
                    .output = op.activation,
                    .memory_clip = op.memory_clip,
                    .projection_clip = op.projection_clip,
                    .weight_scales = op.state_weight_scales,
                    .projection_scale = op.projection_scale,
                    .symmetric = op.symmetric};
}

Value products_of(Builder& builder, const Lstm& op, Value x, Value weights, Value bias) {
  const Value columns = builder.add(Transpose{}, {weights});
  if (is_byte(x.dtype())) {
    return builder.add(
        IntegerMatMul{},
        {x, columns, bias, builder.scalar(static_cast<double>(op.data_zero_point), x.dtype()),
         builder.scalar(static_cast<double>(op.weights_zero_point), x.dtype())});
  }
  Value product;
  if (weights.dtype() == DType::i8) {
    Composer c(builder);
    const Value cells = c.over(c.extent(weights, 0), std::ssize(op.weight_scales));
    const Value scales = c.add(Expand{}, {c.reshape(c.floats(op.weight_scales), {-1, 1}), cells});
    product =
        add_weight_quantized(builder, MatMul{}, x, {columns, Quantization{}}, {}, op.symmetric);
    product = c.add(Mul{}, {product, c.reshape(scales, {-1})});
  } else {
    product = builder.add(MatMul{}, {x, columns});
  }
  return bias ? builder.add(Add{}, {product, bias}) : product;
}

void validate_operands(const Lstm& op, const Inputs& in) {
  const Type& x = in[Lstm::data];
  const Type& weights = in[Lstm::weights];
  require(x.rank() == 2 || x.rank() == 3, "expected data of rank 2 or 3, but found {}", x);
  require(is_float(x.dtype) || is_byte(x.dtype), "expected data of floats or bytes, but found {}",
          x);
  validate_rank(in[Lstm::state_weights], 2, "the state's weights");
  const Dim& sums = in[Lstm::state_weights].shape[0];
  require(may_equal(weights.shape, {sums, x.shape.back()}),
          "expected weights of shape {}, but found {}", Shape{sums, x.shape.back()}, weights);
  validate_dtype(weights, {in[Lstm::state_weights].dtype}, "weights");
  if (in.has(Lstm::bias)) {
    validate_dtype(in[Lstm::bias], {is_byte(x.dtype) ? DType::i32 : x.dtype}, "a bias");
    require(may_equal(in[Lstm::bias].shape, {sums}), "expected a bias of shape [{}], but found {}",
            sums, in[Lstm::bias]);
  }
  require(op.memory_clip >= 0 && op.projection_clip >= 0, "a clip cannot be negative");
  if (!is_byte(weights.dtype)) return;
  validate_scales(op.weight_scales, gate_count(op), "weight_scales");
  validate_scales(op.state_weight_scales, gate_count(op), "state_weight_scales");
  if (!is_byte(x.dtype)) return;
  validate_dtype(weights, {x.dtype}, "weights");
  require(IntegerRange::of(x.dtype).contains(op.data_zero_point),
          "{} cannot hold the zero point {}", x.dtype, op.data_zero_point);
  if (to_string(op.activation) != to_string(Lstm().activation)) {
    fail(ErrorCode::unsupported, "an integer LSTM cannot have the activation {}", op.activation);
  }
}

}  // namespace

std::vector<Type> Lstm::infer(const Inputs& in) const {
  validate_operands(*this, in);
  Type x = in[data];
  const Dim& batch = x.shape[x.rank() == 3 && !batch_first ? 1 : 0];
  const Descriptor products{
      {is_byte(x.dtype) ? DType::i32 : x.dtype, {1, batch, in[weights].shape[0]}}};
  const std::vector operands = recurrence_inputs(
      &products, [&](Input input) { return in.has(input) ? &in.descriptor(input) : nullptr; });
  const std::vector<Descriptor> out =
      steps_of(*this, x.dtype, in.has(peepholes), in.has(norm)).infer(Inputs(operands));
  x.shape[x.rank() - 1] = out[1].type.shape.back();
  return {x, out[1].type, out[2].type};
}

std::vector<Value> Lstm::decompose(Builder& builder, std::span<const Value> in) const {
  const auto get = [&](Input input) { return input < in.size() ? in[input] : Value(); };
  const bool is_one_step = in[data].shape().rank() == 2;
  // With one sequence, no element has to move.
  const auto swapped = [&](Value x) {
    if (!batch_first) return x;
    for (const int64_t axis : {0, 1}) {
      if (x.shape()[axis] != 1) continue;
      return builder.add(Unsqueeze{{1 - axis}}, {builder.add(Squeeze{{axis}}, {x})});
    }
    return builder.add(Transpose{{1, 0, 2}}, {x});
  };
  if (!in[data].shape().is_ranked()) fail(ErrorCode::unsupported, "the data's rank is unknown");
  const Value x = is_one_step ? builder.add(Unsqueeze{{0}}, {in[data]}) : swapped(in[data]);
  const Value products =
      products_of(builder, *this, x, in[weights], get(norm) ? Value() : get(bias));
  const Node steps = builder.add_node(
      steps_of(*this, x.dtype(), static_cast<bool>(get(peepholes)), static_cast<bool>(get(norm))),
      recurrence_inputs(products, get));
  return {is_one_step ? builder.add(Squeeze{{0}}, {steps.output()}) : swapped(steps.output()),
          steps.output(1), steps.output(2)};
}

}  // namespace whimbrel
