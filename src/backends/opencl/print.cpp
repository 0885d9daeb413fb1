#include "backends/opencl/print.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/check.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::opencl {
namespace {

// In the order of DType.
constexpr auto type_names = std::to_array<TypeNames>({
    {"float", "float"},
    {"double", "double"},
    {"ushort", "float", "from_f16", "to_f16"},
    {"ushort", "float", "from_bf16", "to_bf16"},
    {"char", "char"},
    {"short", "short"},
    {"int", "int"},
    {"long", "long"},
    {"uchar", "uchar"},
    {"ushort", "ushort"},
    {"uint", "uint"},
    {"ulong", "ulong"},
    {"uchar", "uchar"},
});

// In these patterns {0} to {2} are the operands, {3} is their type, and {4} the type of sums.
std::string_view common_pattern(Primitive primitive) {
  switch (primitive) {
    case Primitive::add: return "({4}){0} + ({4}){1}";
    case Primitive::subtract: return "({4}){0} - ({4}){1}";
    case Primitive::multiply: return "({4}){0} * ({4}){1}";
    case Primitive::divide: return "QUOTIENT({0}, {1})";
    // OpenCL lets it fall short of a whole power, which a cast would then round down.
    case Primitive::power:
      return "{0} != 0 && {0} == rint({0}) && {1} == rint({1}) && {1} >= 0 && {1} < 64 && "
             "fabs(pow({0}, {1})) < 0x1p62f ? ({3})(long)whole_power((long){0}, (ulong){1}) "
             ": pow({0}, {1})";
    case Primitive::minimum: return "MINIMUM({0}, {1})";
    case Primitive::maximum: return "MAXIMUM({0}, {1})";
    case Primitive::negate: return "-({4}){0}";
    case Primitive::absolute: return "fabs({0})";
    case Primitive::square_root: return "ROOT({0})";
    case Primitive::exp: return "exp({0})";
    case Primitive::log: return "log({0})";
    case Primitive::sin: return "sin({0})";
    case Primitive::cos: return "cos({0})";
    // OpenCL lets it stay a few roundings short of one, which GELU would multiply by its input.
    case Primitive::tanh: return "fabs({0}) > 20 ? copysign(({3})1, {0}) : tanh({0})";
    case Primitive::erf: return "erf({0})";
    case Primitive::floor: return "floor({0})";
    case Primitive::round: return "rint({0})";
    case Primitive::equal: return "{0} == {1}";
    case Primitive::less: return "{0} < {1}";
    case Primitive::less_equal: return "{0} <= {1}";
    case Primitive::select: return "{0} ? {1} : {2}";
    case Primitive::atan: return "atan({0})";
    case Primitive::log1p: return "log1p({0})";
    case Primitive::remainder: return "fmod({0}, {1})";
    case Primitive::bit_and: return "{0} & {1}";
    case Primitive::input:
    case Primitive::constant:
    case Primitive::cast: break;
  }
  return {};
}

std::string_view integer_pattern(Primitive primitive, bool is_signed) {
  switch (primitive) {
    case Primitive::divide:
      return is_signed ? "{1} == 0 ? 0 : {1} == -1 ? -({4}){0} : {0} / {1}"
                       : "{1} == 0 ? 0 : {0} / {1}";
    case Primitive::power: return "{1} < 0 && abs({0}) != 1 ? 0 : whole_power({0}, {1})";
    case Primitive::absolute: return "abs({0})";
    default: return common_pattern(primitive);
  }
}

// A cast that comes last need not round to 16 bits, because the store does.
std::string print_cast(const std::string& x, DType from, DType to, bool is_last) {
  const TypeNames& names = names_of(to);
  if (to == DType::boolean) return x + " != 0";
  if (is_float(from) && is_integer(to)) {
    return fmt::format("isnan({0}) ? 0 : convert_{1}_sat_rtz({0})", x, names.value);
  }
  return is_last ? x : fmt::format("{}({}({}))", names.decode, names.encode, x);
}

std::string print(const Instruction& instruction, std::span<const Instruction> all) {
  const auto operand = [&](size_t i) { return fmt::format("t{}", instruction.operands.at(i)); };
  const DType from = all[instruction.operands[0]].dtype;
  switch (instruction.primitive) {
    case Primitive::input: return fmt::format("x{}[i]", instruction.input);
    case Primitive::constant: return literal(instruction.constant, instruction.dtype);
    case Primitive::cast:
      return print_cast(operand(0), from, instruction.dtype, &instruction == &all.back());
    case Primitive::erf:
      if (from != DType::f64)
        return fmt::format("quick_erf({}, sizeof results.each[0] == 2)", operand(0));
      break;
    default: break;
  }
  const std::string_view pattern = is_integer(from)
                                       ? integer_pattern(instruction.primitive, !is_unsigned(from))
                                       : common_pattern(instruction.primitive);
  return fmt::format(fmt::runtime(pattern), operand(0), operand(1), operand(2),
                     names_of(from).value, total_type(from));
}

}  // namespace

const TypeNames& names_of(DType dtype) { return type_names.at(static_cast<size_t>(dtype)); }

std::string_view total_type(DType dtype) {
  if (is_float(dtype)) return names_of(dtype).value;
  return size_of(dtype) == 8 ? "ulong" : "uint";
}

std::string_view bits_type(size_t bytes) {
  constexpr std::array names{"uchar", "ushort", "uint", "uint2", "uint4", "uint8", "uint16"};
  return names.at(std::countr_zero(bytes));
}

std::string literal(double number, DType dtype) {
  const Tensor converted = evaluate(Cast{dtype}, {Tensor::scalar(number)})[0];
  if (is_float(dtype) && dtype != DType::f64) {
    const auto value = static_cast<float>(converted.number_at(0));
    return fmt::format("as_float({:#x}U)", std::bit_cast<uint32_t>(value));
  }
  uint64_t bits = 0;
  std::memcpy(&bits, converted.bytes().data(), converted.byte_size());
  if (dtype == DType::f64) return fmt::format("as_double({:#x}UL)", bits);
  return fmt::format("({}){:#x}UL", names_of(dtype).value, bits);
}

std::string print(std::span<const Instruction> instructions) {
  std::string text;
  for (size_t i = 0; i < instructions.size(); ++i) {
    text += fmt::format("    const {} t{} = {};\n", names_of(instructions[i].dtype).value, i,
                        print(instructions[i], instructions));
  }
  return text;
}

bool needs_exact_arithmetic(std::span<const Instruction> instructions) {
  return std::ranges::any_of(instructions, [&](const Instruction& instruction) {
    const Primitive primitive = instruction.primitive;
    return primitive == Primitive::floor || primitive == Primitive::round ||
           (primitive == Primitive::cast && is_integer(instruction.dtype) &&
            is_float(instructions[instruction.operands[0]].dtype));
  });
}

}  // namespace whimbrel::opencl
