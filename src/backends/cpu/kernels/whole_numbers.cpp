// Runs a WholeProgram, one step at a time over a tile. The compiler vectorises these loops.

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/storage.h"

WHIMBREL_BEGIN_KERNELS
namespace {

constexpr int tile = 64;
using Register = int64_t[tile];
using Step = WholeProgram::Step;

// Arithmetic is unsigned, where wrapping is defined.
HWY_INLINE uint64_t bits(int64_t x) { return static_cast<uint64_t>(x); }

HWY_INLINE int64_t quotient(int64_t a, int64_t b) {
  if (b == -1) return static_cast<int64_t>(0 - bits(a));
  return b == 0 ? 0 : a / b;
}

// Fixed-point formulas divide by powers of two.
HWY_INLINE bool are_powers_of_two(const Register& divisors, int count) {
  uint64_t flaws = 0;
  for (int i = 0; i < count; ++i)
    flaws |= (bits(divisors[i]) & (bits(divisors[i]) - 1)) | (divisors[i] <= 0 ? 1 : 0);
  return flaws == 0;
}

void execute(const Step& step, const Register* registers, int count, int64_t* HWY_RESTRICT out) {
  const Register& a = registers[step.in[0]];
  const Register& b = registers[step.in[1]];
  const Register& c = registers[step.in[2]];
  const auto each = [&](const auto& function) HWY_ATTR {
    for (int i = 0; i < count; ++i) out[i] = static_cast<int64_t>(function(a[i], b[i], c[i]));
  };
  using X = int64_t;
  switch (step.opcode) {
    case Opcode::add: each([](X x, X y, X) { return bits(x) + bits(y); }); break;
    case Opcode::subtract: each([](X x, X y, X) { return bits(x) - bits(y); }); break;
    case Opcode::multiply: each([](X x, X y, X) { return bits(x) * bits(y); }); break;
    case Opcode::minimum: each([](X x, X y, X) { return least(x, y); }); break;
    case Opcode::maximum: each([](X x, X y, X) { return most(x, y); }); break;
    case Opcode::negate: each([](X x, X, X) { return 0 - bits(x); }); break;
    case Opcode::absolute: each([](X x, X, X) { return x < 0 ? 0 - bits(x) : bits(x); }); break;
    case Opcode::equal: each([](X x, X y, X) { return x == y; }); break;
    case Opcode::less: each([](X x, X y, X) { return x < y; }); break;
    case Opcode::less_equal: each([](X x, X y, X) { return x <= y; }); break;
    case Opcode::select: each([](X x, X y, X z) { return x != 0 ? y : z; }); break;
    case Opcode::bit_and: each([](X x, X y, X) { return x & y; }); break;
    case Opcode::truth: each([](X x, X, X) { return x != 0; }); break;
    case Opcode::divide:
      if (are_powers_of_two(b, count)) {
        each([](X x, X y, X) { return (x + (x >> 63 & (y - 1))) >> (63 - __builtin_clzll(y)); });
      } else {
        each([](X x, X y, X) { return quotient(x, y); });
      }
      break;
    default: each([](X x, X, X) { return x; });
  }
  const int spare = step.spare_bits;
  for (int i = 0; spare > 0 && step.is_signed && i < count; ++i)
    out[i] = static_cast<int64_t>(bits(out[i]) << spare) >> spare;
  for (int i = 0; spare > 0 && !step.is_signed && i < count; ++i)
    out[i] = static_cast<int64_t>(bits(out[i]) << spare >> spare);
}

void fetch(const TileOperand& operand, int64_t row, int64_t column, int count,
           int64_t* HWY_RESTRICT out) {
  visit_storage(operand.storage, operand.data, [&](const auto* numbers) HWY_ATTR {
    numbers += row * operand.row_stride;
    // NOLINTBEGIN(bugprone-signed-char-misuse): these are numbers
    for (int i = 0; i < count && operand.one_per_row; ++i) out[i] = static_cast<int64_t>(*numbers);
    for (int i = 0; i < count && !operand.one_per_row; ++i)
      out[i] = static_cast<int64_t>(numbers[column + i]);
    // NOLINTEND(bugprone-signed-char-misuse)
  });
}

}  // namespace

void whole_elementwise(const WholeProgram& program, const TileOperand* operands, int operand_count,
                       void* out, int64_t out_stride, Interval rows, Interval columns) {
  alignas(64) Register registers[WholeProgram::max_registers];
  const int width = static_cast<int>(least(columns.end - columns.begin, tile));
  for (int c = 0; c < program.constant_count; ++c) {
    for (int i = 0; i < width; ++i) registers[operand_count + c][i] = program.constants[c];
  }
  const int first_result = operand_count + program.constant_count;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t column = columns.begin; column < columns.end; column += tile) {
      const int count = static_cast<int>(least(columns.end - column, tile));
      for (int i = 0; i < operand_count; ++i) fetch(operands[i], row, column, count, registers[i]);
      for (int i = 0; i < program.size; ++i)
        execute(program.steps[i], registers, count, registers[first_result + i]);
      const Register& result = registers[first_result + program.size - 1];
      visit_storage(program.result_storage, out, [&]<class T>(const T* numbers) HWY_ATTR {
        T* HWY_RESTRICT to = const_cast<T*>(numbers) + row * out_stride + column;
        for (int i = 0, end = count; i < end; ++i) to[i] = static_cast<T>(result[i]);
      });
    }
  }
}

WHIMBREL_END_KERNELS
