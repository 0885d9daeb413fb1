#include "graph/instructions.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "core/text.h"
#include "graph/term_map.h"

namespace whimbrel {
namespace {

constexpr std::array<std::string_view, 29> primitive_names{
    "input",   "constant", "cast",   "add",       "subtract", "multiply", "divide", "power",
    "minimum", "maximum",  "negate", "absolute",  "sqrt",     "exp",      "log",    "sin",
    "cos",     "tanh",     "erf",    "floor",     "round",    "equal",    "less",   "less_equal",
    "select",  "atan",     "log1p",  "remainder", "bit_and"};
static_assert(primitive_names.size() == static_cast<size_t>(Primitive::bit_and) + 1);

std::string_view name_of(Primitive primitive) {
  return primitive_names[static_cast<size_t>(primitive)];
}

size_t append(const Expression& expression, std::vector<Instruction>& list, TermMap<size_t>& done) {
  if (const size_t* known = done.find(expression.identity())) return *known;
  Instruction instruction{.primitive = expression.primitive(),
                          .constant = expression.constant(),
                          .dtype = expression.target()};
  if (instruction.primitive == Primitive::input) instruction.input = expression.input_index();
  for (const Expression& operand : expression.operands()) {
    instruction.operands.at(instruction.operand_count++) = append(operand, list, done);
  }
  list.push_back(instruction);
  // Each use of a constant is listed apart, because each takes its own type.
  if (instruction.primitive != Primitive::constant)
    done.add(expression.identity(), list.size() - 1);
  return list.size() - 1;
}

// Gives the operands one type, which constants take from the others.
DType unify(std::span<const size_t> operands, std::vector<Instruction>& list, DType fallback) {
  std::optional<DType> common;
  for (const size_t operand : operands) {
    if (list[operand].primitive == Primitive::constant) continue;
    require(common.value_or(list[operand].dtype) == list[operand].dtype,
            "the operands must have one type, but are {} and {}", common.value_or(fallback),
            list[operand].dtype);
    common = list[operand].dtype;
  }
  for (const size_t operand : operands) list[operand].dtype = common.value_or(fallback);
  return common.value_or(fallback);
}

DType result_type(const Instruction& instruction, std::vector<Instruction>& list) {
  const std::span operands(instruction.operands.data(), instruction.operand_count);
  const Primitive primitive = instruction.primitive;
  if (primitive == Primitive::cast) {
    unify(operands, list, DType::f64);
    return instruction.dtype;
  }
  if (primitive == Primitive::select) {
    const DType condition = unify(operands.first(1), list, DType::boolean);
    require(condition == DType::boolean, "expected bool, but found {}", condition);
    return unify(operands.subspan(1), list, DType::f32);
  }
  const DType dtype = unify(operands, list, DType::f32);
  if (primitive >= Primitive::equal && primitive <= Primitive::less_equal) return DType::boolean;
  const bool takes_floats = primitive != Primitive::bit_and;
  const bool takes_integers = primitive < Primitive::square_root || !takes_floats;
  require(is_float(dtype) ? takes_floats : is_integer(dtype) && takes_integers,
          "{} is not defined for {}", name_of(primitive), dtype);
  return dtype;
}

}  // namespace

std::vector<Instruction> flatten(const Expression& expression) {
  std::vector<Instruction> list;
  list.reserve(16);
  TermMap<size_t> done;
  append(expression, list, done);
  return list;
}

std::vector<Instruction> flatten(const Expression& expression, std::span<const DType> inputs) {
  require(expression.input_count() <= inputs.size(), "expected {} inputs, but found {}",
          expression.input_count(), inputs.size());
  std::vector<Instruction> list = flatten(expression);
  if (list.size() > max_instructions) {
    fail(ErrorCode::limit, "an expression may have at most {} terms", max_instructions);
  }
  for (Instruction& instruction : list) {
    if (instruction.primitive == Primitive::constant) continue;
    instruction.dtype = instruction.primitive == Primitive::input ? inputs[instruction.input]
                                                                  : result_type(instruction, list);
    if (instruction.dtype == DType::string) fail(ErrorCode::unsupported, "strings are not numbers");
  }
  return list;
}

std::string to_string(const Expression& expression) {
  size_t position = 0;
  return join(flatten(expression), " ", [&](const Instruction& instruction) {
    const std::string result = fmt::format("%{}=", position++);
    const std::string operands =
        join(std::span(instruction.operands.data(), instruction.operand_count), ",%");
    switch (instruction.primitive) {
      case Primitive::input: return fmt::format("{}x{}", result, instruction.input);
      case Primitive::constant: return fmt::format("{}{}", result, instruction.constant);
      case Primitive::cast: return fmt::format("{}{}(%{})", result, instruction.dtype, operands);
      default: return fmt::format("{}{}(%{})", result, name_of(instruction.primitive), operands);
    }
  });
}

}  // namespace whimbrel
