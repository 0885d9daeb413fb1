#include "formats/tflite/translation.h"

#include <algorithm>
#include <array>
#include <limits>

#include "formats/tflite/int16.h"
#include "ops/quantization/formulas.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::tflite {
namespace {

// LiteRT takes wider integers as they are, whatever scale they carry.
std::optional<Quantization> narrow_quantization_of(const schema::Tensor& tensor) {
  const std::optional<Quantization> quantization = quantization_of(tensor);
  return quantization && size_of(dtype_of(tensor)) <= 2 ? quantization : std::nullopt;
}

const Translator* find_in(std::span<const Translator> family, std::string_view name) {
  const auto found = std::ranges::find(family, name, &Translator::name);
  return found != family.end() ? &*found : nullptr;
}

// A result of 2 or 4 bits is worked out in a byte, but saturates at the ends of its own range.
Value saturated(Translation& t, Value result, const schema::Tensor& declared) {
  const int bits = packed_bits(declared);
  if (bits == 0 || result.constant()) return result;
  const IntegerRange range = IntegerRange::of(dtype_of(declared), bits);
  return t.add(Formula{clamp(Expression::input(0), range)}, {result});
}

}  // namespace

Translation::Translation(const schema::Operator& op, Scope& scope)
    : NodeTranslation(scope.graph(), node_name(scope.file(), scope.subgraph(), op)),
      op_(op),
      scope_(scope),
      inputs_(numbers_of(op.inputs())),
      outputs_(numbers_of(op.outputs())) {}

void Translation::run() {
  try {
    refuse_complex_numbers();
    const Translator* translator = find_translator(scope_.file(), op_);
    if (translator == nullptr) refuse("the operator");
    const std::vector<Value> results = translator->translate(*this).values;
    require(results.size() == outputs_.size(), "expected {} outputs, but it has {}", results.size(),
            outputs_.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i]) continue;  // a resource, which the translator has defined
      scope_.define(outputs_[i], {saturated(*this, results[i], output_tensor(i))});
    }
  } catch (const Error& error) {
    throw blamed(error, scope_.file().name_of(op_));
  }
}

void Translation::refuse_complex_numbers() const {
  using enum schema::Builtin;
  constexpr std::array aware{RFFT2D, COMPLEX_ABS, REAL, IMAG, RESHAPE, SQUEEZE};
  if (std::ranges::count(aware, scope_.file().code_of(op_)) > 0) return;
  for (const std::vector<int64_t>* tensors : {&inputs_, &outputs_}) {
    for (const int64_t tensor : *tensors) {
      if (tensor == -1 || !is_complex(scope_.declaration(tensor))) continue;
      refuse("the complex " + describe(scope_.declaration(tensor)));
    }
  }
}

const void* Translation::options_of(schema::Options type) const {
  if (op_.options_type() == type && op_.options() != nullptr) return op_.options();
  require(op_.options_type() == type || op_.options_type() == schema::Options::NONE,
          "it has the options of another operator");
  // A table with no fields: the sizes of its index and of itself, then how far back the index is.
  alignas(uint32_t) static constexpr std::array<uint16_t, 4> empty{4, 4, 4, 0};
  return &empty[2];
}

Bytes Translation::custom_options() const { return scope_.file().custom_options(op_); }

int64_t Translation::position_of(size_t input) const {
  require(has_input(input), "input {} is missing", input);
  return inputs_[input];
}

const schema::Tensor& Translation::input_tensor(size_t index) const {
  return scope_.declaration(position_of(index));
}

const schema::Tensor& Translation::output_tensor(size_t index) const {
  require(index < outputs_.size(), "output {} is missing", index);
  return scope_.declaration(outputs_[index]);
}

const schema::Tensor& Translation::intermediate_tensor(size_t index) const {
  require(std::cmp_less(index, count_of(op_.intermediates())), "intermediate {} is missing", index);
  return scope_.declaration(op_.intermediates()->Get(index));
}

Value Translation::input(size_t index) { return scope_.value_of(position_of(index)); }

std::vector<Value> Translation::inputs() {
  std::vector<Value> values{input(0)};
  for (size_t i = 1; i < inputs_.size(); ++i) values.push_back(input(i));
  return values;
}

QuantizedValue Translation::operand(size_t index) {
  if (!has_input(index)) return {};
  return {input(index), narrow_quantization_of(input_tensor(index))};
}

QuantizedValue Translation::operand_like_output() {
  return {input(0), narrow_quantization_of(output_tensor())};
}

Value Translation::real_input(size_t index) {
  const Value x = input(index);
  const std::optional<Quantization> quantization = operand(index).quantization;
  return quantization ? dequantize(builder(), x, *quantization) : x;
}

Value Translation::input_like_output(size_t index) {
  const Value x = input(index);
  const QuantizedValue given = operand(index);
  const std::optional<QuantizedResult> result = quantized_result();
  if (!result || !given.quantization) return x;
  if (x.dtype() == result->dtype && given.quantization == result->quantization) return x;
  return add_quantized(builder(), Formula{}, {given}, *result);
}

std::optional<QuantizedResult> Translation::quantized_result(Activation activation) const {
  const std::optional<Quantization> quantization = narrow_quantization_of(output_tensor());
  if (!quantization) return std::nullopt;
  const Clip bounds = bounds_of(activation).value_or(Clip{});
  const DType dtype = output_dtype();
  return QuantizedResult{dtype, *quantization, bounds.low, bounds.high,
                         dtype == DType::i16 ? Rounding::fixed_point : Rounding::nearest_even};
}

// A tensor that has lost its scale must not pass for one of plain integers.
void Translation::require_quantized(const std::vector<QuantizedValue>& operands) const {
  const auto is_narrow = [](DType dtype) { return is_integer(dtype) && size_of(dtype) <= 2; };
  if (is_narrow(output_dtype()) && !quantization_of(output_tensor())) {
    fail("{} has no scale and zero point", describe(output_tensor()));
  }
  for (const auto& [value, quantization] : operands) {
    if (!value || quantization || !is_narrow(value.dtype())) continue;
    fail("tensor \"{}\" has no scale and zero point", value.name());
  }
}

Value Translation::compute(const Op& op, const std::vector<QuantizedValue>& operands,
                           Activation activation) {
  const std::optional<QuantizedResult> result = quantized_result(activation);
  const auto is_quantized = [](const QuantizedValue& x) { return x.quantization.has_value(); };
  if (result || std::ranges::any_of(operands, is_quantized)) require_quantized(operands);
  if (result && bounds_of(activation)) {
    const Value exact = add_int16(*this, op, operands, *result);
    return exact ? exact : add_quantized(builder(), op, operands, *result);
  }

  std::vector<Value> real;
  real.reserve(operands.size());
  for (const auto& [value, quantization] : operands) {
    real.push_back(quantization ? dequantize(builder(), value, *quantization) : value);
  }
  if (!op.is<MatMul>() || real.size() < 3) return from_real(add(op, real), activation);
  const Value product = add(op, {real[0], real[1]});
  return from_real(real[2] ? add(Add{}, {product, real[2]}) : product, activation);
}

Value Translation::from_real(Value real, Activation activation) {
  const Value x = activate(*this, real, activation);
  const std::optional<QuantizedResult> result = quantized_result();
  return result ? quantize(builder(), x, result->dtype, result->quantization) : x;
}

Value Translation::transposed(Value x, const std::vector<int64_t>& perm) {
  require(known_rank(x) == std::ssize(perm), "tensor \"{}\" is {}, but must have {} axes", x.name(),
          x.type(), perm.size());
  if (x.constant() && is_integer(x.dtype())) return scope_.transposed_constant(x, perm);
  return add(Transpose{perm}, {x});
}

int64_t axis_in(Value input) {
  const std::vector<int64_t> axes = integers_in(input, "axis");
  require(axes.size() == 1, "expected one axis, but found {}", axes.size());
  return axes[0];
}

std::optional<Clip> bounds_of(Activation activation) {
  switch (activation) {
    case Activation::none: return Clip{};
    case Activation::relu: return Clip{.low = 0};
    case Activation::relu_n1_to_1: return Clip{-1, 1};
    case Activation::relu6: return Clip{0, 6};
    case Activation::tanh: return std::nullopt;
    default: refuse(fmt::format("the fused activation {}", static_cast<int>(activation)));
  }
}

Value activate(NodeTranslation& t, Value x, Activation activation) {
  if (activation == Activation::none) return x;
  if (activation == Activation::relu) return t.add(Relu{}, {x});
  const std::optional<Clip> bounds = bounds_of(activation);
  return t.add(bounds ? Op(*bounds) : Tanh{}, {x});
}

std::string node_name(const File& file, const schema::Subgraph& subgraph,
                      const schema::Operator& op) {
  if (count_of(op.outputs()) == 0) return file.name_of(op);
  return text_of(at(subgraph.tensors(), op.outputs()->Get(0), "tensor").name());
}

const Translator* find_translator(const File& file, const schema::Operator& op) {
  const std::string name = file.name_of(op);
  if (file.code_of(op) == schema::Builtin::CUSTOM) return find_in(custom_translators(), name);
  for (const auto family :
       {control_translators(), elementwise_translators(), indexing_translators(),
        products_translators(), recurrent_translators(), reductions_translators(),
        shape_translators(), signal_translators(), slices_translators(), spatial_translators()}) {
    if (const Translator* found = find_in(family, name)) return found;
  }
  return nullptr;
}

}  // namespace whimbrel::tflite
