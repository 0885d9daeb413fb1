// Quantised Conv and MatMul.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/strides.h"
#include "ops/quantization/integer_forms.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel {
namespace {

// Sums of this many products of 9-bit numbers fit an i32.
constexpr int64_t deepest = 32768;

template <class Number>
Number entry(const std::vector<Number>& list, size_t position) {
  return list[list.size() == 1 ? 0 : position];
}

class Product {
 public:
  Product(Builder& builder, const Op& op, QuantizedInputs in)
      : builder_(builder), op_(op), conv_(op.as<Conv>()), in_(in) {}

  bool has_integer_sums() const {
    if ((conv_ == nullptr && !op_.is<MatMul>()) || !in_[0].quantization || !in_[1].quantization)
      return false;
    const Quantization& data = *in_[0].quantization;
    const Shape& weights = in_[1].value.shape();
    const bool is_wide = in_[0].value.dtype() == DType::i16 && data.zero_points[0] == 0;
    if (!data.is_per_tensor() || !(is_byte(in_[0].value.dtype()) || is_wide) ||
        !is_byte(in_[1].value.dtype()) || !in_[0].value.shape().is_ranked() || weights.rank() < 2) {
      return false;
    }

    const Quantization& filters = *in_[1].quantization;
    return depth().is_constant() && depth().value() <= deepest &&
           (filters.is_per_tensor() || resolve_axis(filters.axis, weights.rank()) == column_axis());
  }

  /// What a step of the sums stands for, over `divisor`.
  std::vector<double> scales(double divisor) const {
    std::vector<double> list = in_[1].quantization->scales;
    for (double& scale : list) scale = in_[0].quantization->scales[0] * scale / divisor;
    return list;
  }

  /// The bias in steps of the sums, if it is constant and they can hold it within `tolerance`.
  std::optional<std::vector<int64_t>> bias_in_steps(double tolerance) const {
    const auto& [value, quantization] = in_[2];
    const Tensor& bias = value.constant();
    const Dim& columns = in_[1].value.shape()[column_axis()];
    if (!bias || bias.rank() != 1 || columns != Dim(bias.size())) return std::nullopt;
    const Quantization given = quantization.value_or(Quantization{});
    const std::vector<double> steps = scales(1);

    const bool is_wide = this->is_wide();
    const double surely_room = INT32_MAX - 255.0 * 255 * static_cast<double>(depth().value());
    std::vector<int64_t> list(bias.size());
    for (int64_t i = 0; i < std::ssize(list); ++i) {
      // Files hold the product of the two scales rounded to f32.
      double ratio = entry(given.scales, i) / entry(steps, i);
      if (std::abs(ratio - 1) < 1e-6) ratio = 1;
      const auto zero_point = static_cast<double>(entry(given.zero_points, i));
      const double exact = (bias.number_at(i) - zero_point) * ratio;
      const double limit = is_wide ? 0x1p52
                           : std::abs(exact) <= surely_room
                               ? surely_room
                               : room_for_bias(i).value_or(surely_room);
      const double number = std::clamp(std::nearbyint(exact), -limit, limit);
      if (!(std::abs(number - exact) * entry(steps, i) <= tolerance)) return std::nullopt;
      list[i] = static_cast<int64_t>(number);
    }
    return list;
  }

  Value add_sums(const std::vector<int64_t>& bias) const {
    const Value data = in_[0].value;
    if (!is_wide()) {
      Value list = bias.empty() ? Value() : add_list(builder_, bias, DType::i32);
      if (bias.size() == 1) list = builder_.constant(list.constant().reshaped({1}));
      return multiply(data, list,
                      add_list(builder_, in_[0].quantization->zero_points, data.dtype()));
    }
    // 16-bit data goes through the 8-bit product, a byte at a time.
    const Expression x = Expression::input(0);
    const Value high = multiply(builder_.add(Formula{cast((x & -256) / 256, DType::i8)}, {data}));
    const Value low = multiply(builder_.add(Cast{DType::u8}, {data}));
    const Formula joined{cast(x, DType::i64) * 256 + cast(Expression::input(1), DType::i64) +
                         Expression::input(2)};
    const Value list =
        add_list(builder_, bias.empty() ? std::vector<int64_t>{0} : bias, DType::i64);
    return builder_.add(joined, {high, low, by_column(list)});
  }

  Value multiply(Value data, Value bias = {}, Value data_zero = {}) const {
    const auto& [weights, quantization] = in_[1];
    return builder_.add(conv_ != nullptr ? Op(IntegerConv::like(*conv_)) : Op(IntegerMatMul{}),
                        {data, weights, bias, data_zero,
                         add_list(builder_, quantization.value().zero_points, weights.dtype())});
  }

  /// A list in a shape that broadcasts along the result's columns.
  Value by_column(Value list) const {
    if (conv_ == nullptr || conv_->layout == Layout::channels_last || list.shape().rank() == 0)
      return list;
    Extents shape = Extents::filled(in_[1].value.shape().rank() - 1, 1);
    shape[0] = list.constant() ? list.constant().size() : -1;
    return list.constant()
               ? builder_.constant(list.constant().reshaped(shape))
               : builder_.add(Reshape{}, {list, builder_.integers({shape.begin(), shape.end()})});
  }

  Value scaled(Value sums, const std::vector<double>& scales) const {
    return builder_.add(Mul{}, {builder_.add(Cast{DType::f32}, {sums}),
                                by_column(add_list(builder_, scales, DType::f32))});
  }

  bool has_bias() const { return in_.size() > 2 && in_[2].value; }

 private:
  Dim depth() const {
    const Shape& weights = in_[1].value.shape();
    return conv_ != nullptr ? weights.product(1) : weights[weights.rank() - 2];
  }

  // What an i32 has left beside a column's sums. Quantisers give a channel that is nearly dead tiny
  // weights and a bias near the limit, so for such a bias the weights are looked at.
  std::optional<double> room_for_bias(int64_t column) const {
    const Tensor& weights = in_[1].value.constant();
    if (!weights || (conv_ == nullptr && weights.rank() > 2)) return std::nullopt;
    const int64_t count = depth().value();
    const int64_t zero_point = entry(in_[1].quantization->zero_points, column);
    int64_t reach = 0;
    for (int64_t k = 0; k < count; ++k) {
      const int64_t position =
          conv_ != nullptr ? column * count + k : k * weights.shape()[1] + column;
      reach += 255 * std::abs(weights.integer_at(position) - zero_point);
    }
    return static_cast<double>(INT32_MAX - reach);
  }

  bool is_wide() const { return in_[0].value.dtype() == DType::i16; }
  size_t column_axis() const { return conv_ != nullptr ? 0 : in_[1].value.shape().rank() - 1; }

  Builder& builder_;
  const Op& op_;
  const Conv* conv_;
  QuantizedInputs in_;
};

}  // namespace

Value integer_sums(Builder& builder, const Op& op, QuantizedInputs in, double tolerance) {
  const Product product(builder, op, in);
  if (!product.has_integer_sums()) return {};
  const auto bias = product.has_bias() ? product.bias_in_steps(tolerance) : std::vector<int64_t>();
  return bias ? product.add_sums(*bias) : Value();
}

Value integer_product(Builder& builder, const Op& op, QuantizedInputs in,
                      const QuantizedResult& result) {
  const Value sums = integer_sums(builder, op, in, result.quantization.scales[0] / 50);
  if (!sums) return {};
  const Product product(builder, op, in);
  const auto [min, max] = range_of(result);
  const DType real = result.rounding == Rounding::fixed_point ? DType::f64 : DType::f32;
  const Value scales = add_list(builder, product.scales(result.quantization.scales[0]), real);
  return builder.add(
      Requantize{result.dtype, result.quantization.zero_points[0], min, max, result.rounding},
      {sums, product.by_column(scales)});
}

Value integer_product_as_floats(Builder& builder, const Op& op, QuantizedInputs in) {
  const Product product(builder, op, in);
  if (!product.has_integer_sums()) return {};
  const Value real = product.scaled(product.add_sums({}), product.scales(1));
  if (!product.has_bias()) return real;
  const auto& [bias, quantization] = in[2];
  return builder.add(
      Add{},
      {real, product.by_column(quantization ? dequantize(builder, bias, *quantization) : bias)});
}

Value add_weight_quantized(Builder& builder, const Op& op, Value data,
                           const QuantizedValue& weights, Value bias, bool symmetric) {
  require(weights.quantization.has_value(), "the weights have no quantisation");
  const Quantization& quantization = *weights.quantization;
  validate_quantization(weights.value.type(), quantization, "the weights");
  const size_t rank = weights.value.shape().rank();
  const bool has_integer_form =
      op.is<MatMul>() && is_byte(weights.value.dtype()) && rank == 2 &&
      (quantization.is_per_tensor() || resolve_axis(quantization.axis, rank) == 1);
  Value result;
  if (has_integer_form) {
    const Node rows = builder.add_node(DynamicQuantize{true, symmetric}, {data});
    const std::array in{QuantizedValue{rows.output(0)}, weights};
    const Product product(builder, op, in);
    const Value sums = product.multiply(rows.output(0), {}, rows.output(2));
    result = builder.add(Mul{}, {product.scaled(sums, quantization.scales), rows.output(1)});
  } else {
    const Value real = dequantize(builder, weights.value, quantization);
    if (!op.is<MatMul>()) return builder.add(op, {data, real, bias});
    result = builder.add(op, {data, real});
  }
  return bias ? builder.add(Add{}, {result, bias}) : result;
}

}  // namespace whimbrel
