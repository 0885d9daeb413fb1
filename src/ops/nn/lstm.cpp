// Every form of Lstm is one product for all steps, and then a recurrence.

#include "whimbrel/ops/lstm.h"

#include <algorithm>
#include <array>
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

bool has_fixed_point_form(const Lstm& op, DType data, DType weights, bool has_norm,
                          bool has_projection) {
  const double exponent = std::round(std::log2(op.memory_scale));
  return data == weights && (data == DType::i8 || !has_projection) &&
         to_string(op.activation) == to_string(Lstm().activation) &&
         std::abs(std::log2(op.memory_scale) - exponent) < 1e-3 && exponent >= -15 &&
         exponent <= -9 && (!has_norm || !op.sum_scales.empty());
}

IntegerRecurrence integer_steps(const Lstm& op, DType dtype, bool has_peepholes, bool has_norm) {
  if (has_norm) validate_scales(op.sum_scales, gate_count(op), "sum_scales");
  const double exponent = std::round(std::log2(op.memory_scale));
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

// The same layer for inputs that are all floats.
Lstm on_floats(const Lstm& op) {
  return {op.coupled,    op.batch_first, op.backwards,
          op.activation, op.memory_clip, op.projection_clip};
}

// What the integers of an input stand for. Several scales share its first axis equally.
Quantization meaning_of(const Lstm& op, Lstm::Input input, DType dtype, bool has_norm) {
  const auto times = [](std::vector<double> scales, double factor) {
    for (double& scale : scales) scale *= factor;
    return Quantization{scales};
  };
  switch (input) {
    case Lstm::data: return {{op.data_scale}, {op.data_zero_point}};
    case Lstm::weights: return {op.weight_scales, {op.weights_zero_point}};
    case Lstm::state_weights: return {op.state_weight_scales, {op.weights_zero_point}};
    case Lstm::bias:
      return has_norm ? times(op.norm_scales, 0x1p-10) : times(op.weight_scales, op.data_scale);
    case Lstm::first_state: return {{op.state_scale}, {op.state_zero_point}};
    case Lstm::first_memory: return {{op.memory_scale}};
    case Lstm::peepholes: return {op.peephole_scales};
    case Lstm::norm: return {op.norm_scales};
    case Lstm::projection:
      return {{op.projection_scale}, {dtype == DType::u8 ? op.weights_zero_point : 0}};
    case Lstm::projection_bias: break;
  }
  return times({op.projection_scale}, op.hidden_scale != 0 ? op.hidden_scale : op.state_scale);
}

std::vector<Value> through_floats(Builder& builder, const Lstm& op, std::span<const Value> in) {
  Composer c(builder);
  const bool has_norm = in.size() > Lstm::norm && in[Lstm::norm];
  std::vector<Value> reals(in.size());
  for (size_t i = 0; i < in.size(); ++i) {
    if (!in[i]) continue;
    const Quantization meaning =
        meaning_of(op, static_cast<Lstm::Input>(i), in[i].dtype(), has_norm);
    const auto zero = static_cast<double>(meaning.zero_points[0]);
    const Formula real{(cast(Expression::input(0), DType::f32) - zero) * Expression::input(1)};
    const Value parts = c.reshape(in[i], {std::ssize(meaning.scales), -1});
    const Value scales = c.reshape(c.floats(meaning.scales), {-1, 1});
    reals[i] = c.view_like(c.add(real, {parts, scales}), in[i]);
  }
  std::vector<Value> out = c.outputs(on_floats(op), reals);
  for (Value& state : std::span(out).first(2)) {
    state =
        quantize(builder, state, in[Lstm::data].dtype(), {{op.state_scale}, {op.state_zero_point}});
  }
  out[2] = quantize(builder, out[2], DType::i16, {{op.memory_scale}});
  return out;
}

std::vector<Type> types_through_floats(const Lstm& op, const Inputs& in) {
  const DType data = in[Lstm::data].dtype;
  const DType matrix = in[Lstm::weights].dtype;
  const std::array expected{data,       matrix,     matrix,     DType::i32, data,
                            DType::i16, DType::i16, DType::i16, matrix,     DType::i32};
  std::vector<Descriptor> reals(in.size());
  std::vector<const Descriptor*> operands(in.size());
  for (size_t i = 0; i < in.size(); ++i) {
    if (!in.has(i)) continue;
    validate_dtype(in[i], {expected.at(i)}, fmt::format("input {}", i));
    reals[i].type = {DType::f32, in[i].shape};
    operands[i] = &reals[i];
  }
  const std::vector<Type> out = on_floats(op).infer(Inputs(operands));
  return {{data, out[0].shape}, {data, out[1].shape}, {DType::i16, out[2].shape}};
}

void validate_integers(const Lstm& op, const Inputs& in) {
  validate_dtype(in[Lstm::weights], {DType::i8, DType::u8}, "weights");
  validate_scales({op.data_scale, op.state_scale, op.memory_scale}, 3, "scales of data and state");
  if (in.has(Lstm::peepholes)) {
    validate_scales(op.peephole_scales, gate_count(op) - 1, "peephole_scales");
  }
  if (in.has(Lstm::norm)) validate_scales(op.norm_scales, gate_count(op), "norm_scales");
  for (const auto& [input, zero_point] : {std::pair{Lstm::data, op.data_zero_point},
                                          {Lstm::data, op.state_zero_point},
                                          {Lstm::weights, op.weights_zero_point}}) {
    require(IntegerRange::of(in[input].dtype).contains(zero_point),
            "{} cannot hold the zero point {}", in[input].dtype, zero_point);
  }
}

void validate_operands(const Lstm& op, const Inputs& in) {
  const Type& x = in[Lstm::data];
  const Type& weights = in[Lstm::weights];
  require(x.rank() == 2 || x.rank() == 3, "expected data of rank 2 or 3, but found {}", x);
  require(is_float(x.dtype) || is_byte(x.dtype) || x.dtype == DType::i16,
          "expected data of floats, bytes or i16, but found {}", x);
  validate_rank(in[Lstm::state_weights], 2, "the state's weights");
  const Dim& sums = in[Lstm::state_weights].shape[0];
  require(may_equal(weights.shape, {sums, x.shape.back()}),
          "expected weights of shape {}, but found {}", Shape{sums, x.shape.back()}, weights);
  validate_dtype(weights, {in[Lstm::state_weights].dtype}, "weights");
  if (in.has(Lstm::bias)) {
    validate_dtype(in[Lstm::bias], {is_float(x.dtype) ? x.dtype : DType::i32}, "a bias");
    require(may_equal(in[Lstm::bias].shape, {sums}), "expected a bias of shape [{}], but found {}",
            sums, in[Lstm::bias]);
  }
  require(op.memory_clip >= 0 && op.projection_clip >= 0, "a clip cannot be negative");
  if (!is_float(x.dtype)) validate_integers(op, in);
  if (!is_byte(weights.dtype)) return;
  validate_scales(op.weight_scales, gate_count(op), "weight_scales");
  validate_scales(op.state_weight_scales, gate_count(op), "state_weight_scales");
}

}  // namespace

std::vector<Type> Lstm::infer(const Inputs& in) const {
  validate_operands(*this, in);
  Type x = in[data];
  if (!is_float(x.dtype) &&
      !has_fixed_point_form(*this, x.dtype, in[weights].dtype, in.has(norm), in.has(projection))) {
    return types_through_floats(*this, in);
  }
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
  const bool has_norm = static_cast<bool>(get(norm));
  if (!is_float(in[data].dtype()) &&
      !has_fixed_point_form(*this, in[data].dtype(), in[weights].dtype(), has_norm,
                            static_cast<bool>(get(projection)))) {
    return through_floats(builder, *this, in);
  }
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
      products_of(builder, *this, x, in[weights], has_norm ? Value() : get(bias));
  const Node steps =
      builder.add_node(steps_of(*this, x.dtype(), static_cast<bool>(get(peepholes)), has_norm),
                       recurrence_inputs(products, get));
  return {is_one_step ? builder.add(Squeeze{{0}}, {steps.output()}) : swapped(steps.output()),
          steps.output(1), steps.output(2)};
}

}  // namespace whimbrel
