#include "backends/cpu/epilogue_recipe.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/tile_program.h"
#include "core/check.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::cpu {
namespace {

struct NextStep {
  size_t index;
  Primitive primitive;
  const Instruction* other;  // its other operand
};

// The binary instruction that reads a result, if nothing else does.
std::optional<NextStep> sole_reader(std::span<const Instruction> list, size_t result) {
  std::optional<NextStep> found;
  for (size_t index = 0; index < list.size(); ++index) {
    const Instruction& reader = list[index];
    for (size_t i = 0; i < reader.operand_count; ++i) {
      if (reader.operands[i] != result) continue;
      if (found || reader.operand_count != 2) return std::nullopt;
      found = {index, reader.primitive, &list[reader.operands[1 - i]]};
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
  if (own.has(2)) recipe.bias_ = 2;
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
  const std::vector<Instruction> list =
      flatten(expression.substitute(inputs), std::vector(inputs.size(), DType::f32));
  const auto sums = std::ranges::find_if(list, [](const Instruction& instruction) {
    return instruction.primitive == Primitive::input && instruction.input == 0;
  });
  if (sums == list.end() || operation.out[0].dtype != DType::f32) return false;

  size_t done = sums - list.begin();
  for (std::optional<NextStep> next; (next = sole_reader(list, done)); done = next->index) {
    const Instruction& other = *next->other;
    const bool is_bound = other.primitive == Primitive::constant && !std::isnan(other.constant);
    const bool is_addend =
        next->primitive == Primitive::add && other.primitive == Primitive::input && !low_ && !high_;
    const auto spreads = [&](Spread spread) { return extras_[other.input - 1].spread == spread; };
    if (is_addend && !bias_ && spreads(Spread::each_column)) {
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

InputSet EpilogueRecipe::overwritable() const {
  // A program might read the residual again.
  return residual_ && !program_ ? InputSet{static_cast<int>(*residual_)} : InputSet{};
}

}  // namespace whimbrel::cpu
