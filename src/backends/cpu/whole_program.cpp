#include <algorithm>
#include <vector>

#include "backends/cpu/tile_program.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::cpu {
namespace {

// As the reference kernel converts it.
int64_t whole_constant(const Instruction& instruction) {
  return evaluate(Cast{instruction.dtype}, {Tensor::scalar(instruction.constant)})[0].integer_at(0);
}

std::optional<Opcode> opcode_for(const Instruction& instruction) {
  const Primitive primitive = instruction.primitive;
  if (primitive == Primitive::cast)
    return instruction.dtype == DType::boolean ? Opcode::truth : Opcode::copy;
  if (primitive == Primitive::bit_and) return Opcode::bit_and;
  if (primitive == Primitive::power || primitive > Primitive::select) return std::nullopt;
  return opcode_of(primitive);
}

}  // namespace

std::optional<WholeProgram> compile_whole_program(std::span<const Instruction> instructions,
                                                  size_t operand_count) {
  const auto is_whole = [](const Instruction& instruction) {
    return !is_float(instruction.dtype) && instruction.dtype != DType::u64;
  };
  const std::optional<Storage> storage = storage_of(instructions.back().dtype);
  if (!storage || instructions.back().operand_count == 0 ||
      operand_count + instructions.size() > WholeProgram::max_registers ||
      !std::ranges::all_of(instructions, is_whole)) {
    return std::nullopt;
  }
  WholeProgram program{.result_storage = *storage};
  const size_t first_result = operand_count + std::ranges::count(instructions, Primitive::constant,
                                                                 &Instruction::primitive);
  std::vector<uint8_t> registers;
  for (const Instruction& instruction : instructions) {
    size_t place = instruction.input;
    if (instruction.primitive == Primitive::constant) {
      place = operand_count + program.constant_count;
      program.constants[program.constant_count++] = whole_constant(instruction);
    } else if (instruction.primitive != Primitive::input) {
      const std::optional<Opcode> opcode = opcode_for(instruction);
      if (!opcode) return std::nullopt;
      place = first_result + program.size;
      WholeProgram::Step& step = program.steps[program.size++];
      step = {.opcode = *opcode,
              .spare_bits = static_cast<uint8_t>(64 - 8 * size_of(instruction.dtype)),
              .is_signed = !is_unsigned(instruction.dtype) && instruction.dtype != DType::boolean};
      for (size_t i = 0; i < instruction.operand_count; ++i)
        step.in[i] = registers[instruction.operands[i]];
    }
    registers.push_back(static_cast<uint8_t>(place));
  }
  return program;
}

}  // namespace whimbrel::cpu
