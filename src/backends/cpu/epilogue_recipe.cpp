#include "backends/cpu/epilogue_recipe.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/tile_program.h"
#include "backends/cpu/workloads/integer_product.h"
#include "core/check.h"
#include "core/integer_range.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::cpu {
namespace {

struct NextStep {
  size_t index;
  Primitive primitive;
  const Instruction* other;  // its other operand, or its only one
};

// The instruction that reads a result, if nothing else does.
std::optional<NextStep> sole_reader(std::span<const Instruction> list, size_t result) {
  std::optional<NextStep> found;
  for (size_t index = 0; index < list.size(); ++index) {
    const Instruction& reader = list[index];
    for (size_t i = 0; i < reader.operand_count; ++i) {
      if (reader.operands[i] != result) continue;
      if (found || reader.operand_count > 2) return std::nullopt;
      found = {index, reader.primitive, &list[reader.operands[reader.operand_count - 1 - i]]};
    }
  }
  return found;
}

}  // namespace

Operation main_operation(const Operation& operation) {
  const auto* fused = operation.op.as<WithEpilogue>();
  if (fused == nullptr) return operation;
  return {fused->op, operation.in.first(fused->op_inputs), operation.out};
}

std::optional<EpilogueRecipe> EpilogueRecipe::of(const Operation& operation) {
  EpilogueRecipe recipe;
  const Inputs own = main_operation(operation).in;
  if (own.has(2) && own[2].dtype == DType::f32) recipe.bias_ = 2;
  const auto* fused = operation.op.as<WithEpilogue>();
  if (fused == nullptr) return recipe;

  for (size_t input = own.size(); input < operation.in.size(); ++input) {
    const std::optional<Spread> spread =
        spread_of(operation.in[input].shape, operation.out[0].shape);
    if (!spread || operation.in[input].dtype != DType::f32) return std::nullopt;
    recipe.extras_.push_back({input, *spread});
  }
  if (recipe.extras_.size() >= TileProgram::max_operands ||
      !recipe.split(operation, fused->epilogue)) {
    return std::nullopt;
  }
  return recipe;
}

std::optional<EpilogueRecipe::Spread> EpilogueRecipe::spread_of(const Shape& operand,
                                                                const Shape& output) {
  if (!operand.is_ranked() || operand.rank() > output.rank()) return std::nullopt;
  if (operand.product() == 1) return Spread::one_for_all;
  const size_t last = operand.rank() - 1;
  const size_t missing = output.rank() - operand.rank();
  const bool has_columns = operand.back() == output.back();
  if (operand.product(0, last) == 1 && has_columns) return Spread::each_column;
  const bool has_rows = output.product(0, missing) == 1 &&
                        std::equal(operand.begin(), operand.end() - 1, output.begin() + missing);
  if (has_rows && has_columns) return Spread::each_element;
  if (has_rows && operand.back() == 1) return Spread::each_row;
  return std::nullopt;
}

// Takes off the front of the expression what the kernels do in registers, and compiles the rest.
bool EpilogueRecipe::split(const Operation& operation, const Expression& expression) {
  // After this, each input is a single instruction.
  std::vector<Expression> inputs;
  for (size_t i = 0; i <= extras_.size(); ++i) inputs.push_back(Expression::input(i));
  std::vector dtypes(inputs.size(), DType::f32);
  if (is_byte(operation.in[0].dtype)) dtypes[0] = DType::i32;
  const std::vector<Instruction> list = flatten(expression.substitute(inputs), dtypes);
  const auto sums = std::ranges::find_if(list, [](const Instruction& instruction) {
    return instruction.primitive == Primitive::input && instruction.input == 0;
  });
  if (sums == list.end()) return false;
  size_t done = sums - list.begin();
  if (is_byte(operation.in[0].dtype)) {
    const std::optional<size_t> scaled = split_scale(list, done);
    if (!scaled) return false;
    const auto makes_bytes = [](const Instruction& instruction) {
      return is_byte(instruction.dtype);
    };
    if (std::ranges::any_of(list, makes_bytes)) return split_narrowing(operation, list, *scaled);
    done = *scaled;
  }
  if (operation.out[0].dtype != DType::f32) return false;

  const size_t scaled_sums = converts_sums_ ? done : SIZE_MAX;
  for (std::optional<NextStep> next; (next = sole_reader(list, done)); done = next->index) {
    const Instruction& other = *next->other;
    const bool is_bound = other.primitive == Primitive::constant && !std::isnan(other.constant);
    const bool is_addend =
        next->primitive == Primitive::add && other.primitive == Primitive::input && !low_ && !high_;
    const auto spreads = [&](Spread spread) { return extras_[other.input - 1].spread == spread; };
    const bool is_factor =
        next->primitive == Primitive::multiply && other.primitive == Primitive::input;
    if (is_factor && done == scaled_sums && spreads(Spread::each_row)) {
      row_scales_ = extras_[other.input - 1].input;
    } else if (is_addend && !bias_ && spreads(Spread::each_column)) {
      bias_ = extras_[other.input - 1].input;
    } else if (is_addend && !residual_ && spreads(Spread::each_element)) {
      residual_ = extras_[other.input - 1].input;
    } else if (next->primitive == Primitive::maximum && is_bound && !low_ && !high_) {
      low_ = static_cast<float>(other.constant);
    } else if (next->primitive == Primitive::minimum && is_bound && !high_) {
      high_ = static_cast<float>(other.constant);
    } else {
      break;
    }
  }
  if (done + 1 == list.size()) return true;
  program_ = compile_tile_program(list, done);
  return program_.has_value();
}

// Integer sums must be cast to f32 first. They may then be scaled.
std::optional<size_t> EpilogueRecipe::split_scale(std::span<const Instruction> list, size_t sums) {
  const std::optional<NextStep> cast = sole_reader(list, sums);
  if (!cast || cast->primitive != Primitive::cast || list[cast->index].dtype != DType::f32)
    return std::nullopt;
  converts_sums_ = true;
  const std::optional<NextStep> next = sole_reader(list, cast->index);
  if (!next || next->primitive != Primitive::multiply) return cast->index;
  const Instruction& factor = *next->other;
  if (factor.primitive == Primitive::constant) {
    scale_ = static_cast<float>(factor.constant);
    return next->index;
  }
  if (factor.primitive != Primitive::input) return cast->index;
  const auto [input, spread] = extras_[factor.input - 1];
  if (spread != Spread::each_column && spread != Spread::one_for_all) return cast->index;
  scales_ = input;
  return next->index;
}

// Matches the rest of Requantize's formula, and the change of sign that `use_native_bytes` appends.
bool EpilogueRecipe::split_narrowing(const Operation& operation, std::span<const Instruction> list,
                                     size_t scaled) {
  using enum Primitive;
  std::vector<int64_t> numbers;
  size_t done = scaled;
  for (const Primitive wanted : {cast, round, add, maximum, minimum, cast}) {
    const std::optional<NextStep> next = sole_reader(list, done);
    if (!next || next->primitive != wanted || list[done].dtype != DType::f32) return false;
    done = next->index;
    if (list[done].operand_count == 1) continue;
    const double number = next->other->constant;
    if (next->other->primitive != constant || !(std::abs(number) < 256) ||
        number != std::floor(number))
      return false;
    numbers.push_back(static_cast<int64_t>(number));
  }
  const DType dtype = list[done].dtype;
  const auto fits = [&](int64_t number) { return IntegerRange::of(dtype).contains(number); };
  if (!is_byte(dtype) || !std::ranges::all_of(numbers, fits)) return false;
  const std::optional<NextStep> flip = sole_reader(list, done);
  const bool flips = flip && flip->primitive == add && flip->other->primitive == constant &&
                     flip->other->constant == (dtype == DType::u8 ? 128 : -128) &&
                     flip->index + 2 == list.size() && list.back().primitive == cast &&
                     is_byte(list.back().dtype);
  // Below 1, no scaled sum overflows on its way back to an integer.
  const Tensor scales = constant_scales(operation.in);
  const auto is_small = [](float scale) { return std::abs(scale) < 1; };
  if ((!flips && done + 1 != list.size()) || !scales ||
      !std::ranges::all_of(scales.values<float>(), is_small))
    return false;
  narrowing_ = narrowing_to(dtype, numbers[0], numbers[1], numbers[2]);
  if (flips) narrowing_->flip ^= 0x80;
  return true;
}

Tensor EpilogueRecipe::constant_scales(const Inputs& in) const {
  return scales_ ? in.descriptor(*scales_).constant : Tensor::scalar(scale_);
}

void EpilogueRecipe::check(const Operation& operation) const {
  const Shape& out = operation.out[0].shape;
  for (const auto [input, spread] : extras_) {
    const bool has_rows = spread == Spread::each_element || spread == Spread::each_row;
    const bool has_columns = spread == Spread::each_element || spread == Spread::each_column;
    const Dim expected =
        (has_rows ? out.product(0, out.rank() - 1) : 1) * (has_columns ? out.back() : 1);
    require(operation.in[input].shape.product() == expected,
            "{} was expected to have {} elements beside an output of {}", operation.in[input],
            expected, out);
  }
}

Epilogue EpilogueRecipe::bind(const Call& call, int64_t columns) const {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Epilogue epilogue;
  if (bias_) epilogue.bias = call.in[*bias_].data<float>();
  if (residual_) epilogue.residual = call.in[*residual_].data<float>();
  epilogue.clamps = low_ || high_;
  epilogue.low = low_.value_or(-infinity);
  epilogue.high = high_.value_or(infinity);
  if (!program_) return epilogue;

  epilogue.program = &*program_;
  epilogue.operands[epilogue.operand_count++] = {call.out[0].data<float>(), columns};
  for (const auto [input, spread] : extras_) {
    const int64_t row_stride = spread == Spread::each_element ? columns
                               : spread == Spread::each_row   ? 1
                                                              : 0;
    epilogue.operands[epilogue.operand_count++] = {
        call.in[input].data<float>(), row_stride,
        spread == Spread::each_row || spread == Spread::one_for_all};
  }
  return epilogue;
}

IntegerEpilogue EpilogueRecipe::bind_integer(const Kernels& kernels, const Call& call,
                                             int64_t columns) const {
  IntegerEpilogue epilogue{.scale = scale_, .elementwise = kernels.elementwise};
  if (scales_) {
    const std::span<const float> scales = call.in[*scales_].values<float>();
    epilogue.scale = scales[0];
    if (scales.size() > 1) epilogue.scales = scales.data();
  }
  if (narrowing_) {
    epilogue.output = IntegerOutput::bytes;
    epilogue.narrowing = *narrowing_;
  } else if (converts_sums_) {
    epilogue.output = IntegerOutput::floats;
    epilogue.floats = bind(call, columns);
    if (row_scales_) epilogue.row_scales = call.in[*row_scales_].data<float>();
  }
  return epilogue;
}

InputSet EpilogueRecipe::overwritable() const {
  // A program might read the residual again.
  return residual_ && !program_ ? InputSet{static_cast<int>(*residual_)} : InputSet{};
}

}  // namespace whimbrel::cpu
