#include "backends/cpu/tile_program.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <vector>

#include "core/integer_range.h"
#include "whimbrel/ops/activation.h"

namespace whimbrel::cpu {
namespace {

// Whole activations that have an opcode of their own, the larger before its parts.
struct Fused {
  Opcode opcode;
  std::vector<Instruction> pattern;
};

const std::vector<Fused>& fused_activations() {
  static const std::vector<Fused> table{
      {Opcode::gelu, flatten(Op(Gelu{}).formula())},
      {Opcode::gelu_tanh, flatten(Op(Gelu{.approximate = true}).formula())},
      {Opcode::hard_swish, flatten(Op(HardSwish{}).formula())},
      {Opcode::silu, flatten(Op(Silu{}).formula())},
      {Opcode::sigmoid, flatten(Op(Sigmoid{}).formula())},
  };
  return table;
}

// Emits what the result needs. Until `assign_temporaries`, the result of the program's n-th
// instruction is register `unassigned + n`.
class Compiler {
 public:
  Compiler(std::span<const Instruction> source, std::optional<size_t> given)
      : source_(source), registers_(source.size(), -1) {
    if (given) registers_[*given] = 0;
  }

  std::optional<TileProgram> run() {
    const Instruction& last = source_.back();
    program_.result_storage = storage_of(last.dtype).value_or(Storage::f32);
    const DType from = source_[last.operands[0]].dtype;
    const bool is_left_to_store = last.primitive == Primitive::cast && storage_of(last.dtype) &&
                                  last.dtype != DType::boolean &&
                                  (from == DType::f32 || from == DType::boolean);
    const int result = value(is_left_to_store ? last.operands[0] : source_.size() - 1);
    if (result != unassigned + program_.size - 1 || program_.size == 0) emit(Opcode::copy, result);
    if (!fits_ || !assign_temporaries()) return std::nullopt;
    return program_;
  }

 private:
  static constexpr int unassigned = TileProgram::result + 1;

  int emit(Opcode opcode, int a, int b = 0, int c = 0) {
    if (program_.size == TileProgram::max_instructions) return refuse();
    const auto narrow = [](int index) { return static_cast<uint8_t>(index); };
    program_.instructions[program_.size] = {
        opcode, TileProgram::result, {narrow(a), narrow(b), narrow(c)}};
    return unassigned + program_.size++;
  }

  int refuse() {
    fits_ = false;
    return 0;
  }

  int constant(double number) {
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(number));
    const size_t index = std::ranges::find(constants_, bits) - constants_.begin();
    if (index == TileProgram::max_constants) return refuse();
    if (index == constants_.size()) constants_.push_back(bits);
    std::ranges::fill(program_.constants[index], static_cast<float>(number));
    return TileProgram::first_constant + static_cast<int>(index);
  }

  int value(size_t index) {
    if (registers_[index] < 0) registers_[index] = compute(index);
    return registers_[index];
  }

  bool is(size_t index, Primitive primitive) const {
    return registers_[index] < 0 && source_[index].primitive == primitive;
  }

  bool matches(std::span<const Instruction> pattern, size_t at, size_t index,
               std::optional<size_t>& argument) const {
    const Instruction& wanted = pattern[at];
    const Instruction& found = source_[index];
    if (wanted.primitive == Primitive::input) {
      if (!argument) argument = index;
      return argument == index;
    }
    if (!is(index, wanted.primitive) || wanted.constant != found.constant) return false;
    for (size_t i = 0; i < wanted.operand_count; ++i) {
      if (!matches(pattern, wanted.operands[i], found.operands[i], argument)) return false;
    }
    return true;
  }

  int compute(size_t index) {
    const Instruction& instruction = source_[index];
    const Primitive primitive = instruction.primitive;
    const bool is_input = primitive == Primitive::input;
    const bool is_cast = primitive == Primitive::cast;
    if (instruction.dtype != DType::f32 && instruction.dtype != DType::boolean &&
        !(is_byte(instruction.dtype) && (is_input || is_cast))) {
      return refuse();
    }
    if (primitive > Primitive::log1p) return refuse();
    if (is_input) {
      return instruction.input < TileProgram::max_operands ? static_cast<int>(instruction.input)
                                                           : refuse();
    }
    if (primitive == Primitive::constant) {
      const bool is_truth = instruction.dtype == DType::boolean && instruction.constant != 0;
      return constant(is_truth ? 1 : instruction.constant);
    }
    // Any other type may be read only to become f32.
    const Instruction& first = source_[instruction.operands[0]];
    if (is_cast && instruction.dtype == DType::f32 && first.primitive == Primitive::input &&
        first.input < TileProgram::max_operands)
      return static_cast<int>(first.input);
    if (const std::optional<int> fused = fuse(index)) return *fused;

    std::array<int, 3> in{};
    for (size_t i = 0; i < instruction.operand_count; ++i) in[i] = value(instruction.operands[i]);
    if (!is_cast) return emit(opcode_of(primitive), in[0], in[1], in[2]);
    const DType from = first.dtype;
    if (instruction.dtype == DType::f32 || instruction.dtype == from) return in[0];
    if (is_byte(instruction.dtype)) {
      if (is_byte(from)) return refuse();  // they would wrap
      const auto [low, high] = IntegerRange::of(instruction.dtype);
      return emit(Opcode::truncate, in[0], constant(static_cast<double>(low)),
                  constant(static_cast<double>(high)));
    }
    return emit(Opcode::truth, in[0]);
  }

  size_t before_idle_casts(size_t index) const {
    while (is(index, Primitive::cast) &&
           source_[source_[index].operands[0]].dtype == source_[index].dtype)
      index = source_[index].operands[0];
    return index;
  }

  std::optional<int> fuse(size_t index) {
    for (const auto& [opcode, pattern] : fused_activations()) {
      std::optional<size_t> argument;
      if (matches(pattern, pattern.size() - 1, index, argument))
        return emit(opcode, value(*argument));
    }
    const size_t a = source_[index].operands[0];
    const size_t b = source_[index].operands[1];
    const auto nested = [&](Opcode opcode, size_t inner, size_t third) {
      const int x = value(source_[inner].operands[0]);
      const int y = value(source_[inner].operands[1]);
      return emit(opcode, x, y, value(third));
    };
    const auto is_number = [&](size_t at) {
      return source_[at].primitive == Primitive::constant &&
             source_[at].constant == source_[at].constant;
    };
    if (is(index, Primitive::add) && is(a, Primitive::round)) {
      const size_t ratio = before_idle_casts(source_[a].operands[0]);
      if (is(ratio, Primitive::divide)) return nested(Opcode::quantize, ratio, b);
    }
    if (is(index, Primitive::select) && is(a, Primitive::less) && is(b, Primitive::multiply)) {
      const size_t x = source_[index].operands[2];
      const size_t bound = source_[a].operands[1];
      if (source_[a].operands[0] == x && source_[b].operands[0] == x && is_number(bound) &&
          source_[bound].constant == 0) {
        const int data = value(x);
        return emit(Opcode::leaky, data, value(source_[b].operands[1]));
      }
    }
    if (is(index, Primitive::multiply) && is(a, Primitive::subtract))
      return nested(Opcode::dequantize, a, b);
    if (is(index, Primitive::add) && is(a, Primitive::multiply))
      return nested(Opcode::multiply_add, a, b);
    if (is(index, Primitive::add) && is(b, Primitive::multiply))
      return nested(Opcode::multiply_add, b, a);
    if (is(index, Primitive::minimum) && is_number(b) && is(a, Primitive::maximum) &&
        is_number(source_[a].operands[1])) {
      return nested(Opcode::clamp, a, b);
    }
    if (is(index, Primitive::power) && is_number(b) &&
        (source_[b].constant == 2 || source_[b].constant == 3)) {
      const int square = emit(Opcode::multiply, value(a), value(a));
      return source_[b].constant == 2 ? square : emit(Opcode::multiply, square, value(a));
    }
    return std::nullopt;
  }

  bool assign_temporaries() {
    const std::span instructions(program_.instructions, static_cast<size_t>(program_.size));
    std::vector<size_t> last_read(instructions.size());
    for (size_t i = 0; i < instructions.size(); ++i) {
      for (const uint8_t in : instructions[i].in) {
        if (in >= unassigned) last_read[in - unassigned] = i;
      }
    }
    std::array<size_t, TileProgram::max_temporaries> busy_until{};
    for (size_t i = 0; i < instructions.size(); ++i) {
      for (uint8_t& in : instructions[i].in) {
        if (in >= unassigned) in = instructions[in - unassigned].out;
      }
      if (i + 1 == instructions.size()) break;
      auto* free = std::ranges::find_if(busy_until, [&](size_t last) { return last <= i; });
      if (free == busy_until.end()) return false;
      *free = last_read[i];
      instructions[i].out =
          static_cast<uint8_t>(TileProgram::first_temporary + (free - busy_until.begin()));
    }
    return true;
  }

  std::span<const Instruction> source_;
  std::vector<int> registers_;  // for each instruction of the source; -1 until it is computed
  std::vector<uint32_t> constants_;
  TileProgram program_;
  bool fits_ = true;
};

}  // namespace

// From `add` to `select`, the two lists name the same operations in the same order.
Opcode opcode_of(Primitive primitive) {
  if (primitive == Primitive::atan) return Opcode::atan;
  if (primitive == Primitive::log1p) return Opcode::log1p;
  constexpr int shift = static_cast<int>(Primitive::add) - static_cast<int>(Opcode::add);
  static_assert(static_cast<int>(Primitive::select) - static_cast<int>(Opcode::select) == shift);
  return static_cast<Opcode>(static_cast<int>(primitive) - shift);
}

std::optional<Storage> storage_of(DType dtype) {
  switch (dtype) {
    case DType::f32: return Storage::f32;
    case DType::boolean:
    case DType::u8: return Storage::u8;
    case DType::i8: return Storage::i8;
    case DType::i16: return Storage::i16;
    case DType::i32: return Storage::i32;
    case DType::i64: return Storage::i64;
    case DType::f16: return Storage::f16;
    case DType::f64: return Storage::f64;
    default: return std::nullopt;
  }
}

std::optional<TileProgram> compile_tile_program(std::span<const Instruction> instructions,
                                                std::optional<size_t> given) {
  return Compiler(instructions, given).run();
}

}  // namespace whimbrel::cpu
