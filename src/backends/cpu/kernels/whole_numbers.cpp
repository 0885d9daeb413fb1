// Runs a WholeProgram, one step at a time over a tile. The compiler vectorises these loops. X is
// the type of a lane: the first of u8, i32 and i64 that holds every number of the program.

#include <type_traits>

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/storage.h"
#include "backends/cpu/kernels/tensor_entry_points.h"

WHIMBREL_BEGIN_KERNELS
namespace {

using Step = WholeProgram::Step;

// Arithmetic is unsigned, where wrapping is defined.
template <class X>
HWY_INLINE auto bits(X x) {
  return static_cast<std::make_unsigned_t<X>>(x);
}

template <class X>
HWY_INLINE X quotient(X a, X b) {
  if (b == -1) return static_cast<X>(0 - bits(a));
  return b == 0 ? 0 : a / b;
}

// No CPU divides vectors of integers. Fixed-point formulas divide by powers of two, and f64 is
// exact for numbers that are not large.
template <class X>
HWY_INLINE void divide(const X* a, const X* b, int count, X* HWY_RESTRICT out) {
  constexpr X large = 1 << 30;
  X other_than_powers = 0;
  X other_than_small = 0;
  for (int i = 0; i < count; ++i) {
    other_than_powers |= static_cast<X>(bits(b[i]) & (bits(b[i]) - 1)) | (b[i] <= 0 ? 1 : 0);
    other_than_small |=
        static_cast<X>(((bits(a[i]) + large) | (bits(b[i]) + large)) >> 31) | (b[i] == 0 ? 1 : 0);
  }
  if (other_than_small == 0) {
    const auto real = [](X x) { return static_cast<double>(static_cast<int32_t>(x)); };
    for (int i = 0; i < count; ++i) out[i] = static_cast<int32_t>(real(a[i]) / real(b[i]));
  } else if (other_than_powers == 0) {
    for (int i = 0; i < count; ++i)
      out[i] = (a[i] + (a[i] < 0 ? b[i] - 1 : 0)) >> (63 - __builtin_clzll(b[i]));
  } else {
    for (int i = 0; i < count; ++i) out[i] = quotient(a[i], b[i]);
  }
}

template <class X>
void execute(const Step& step, const X* const* registers, int count, X* HWY_RESTRICT out) {
  const X* a = registers[step.in[0]];
  const X* b = registers[step.in[1]];
  const X* c = registers[step.in[2]];
  const auto each = [&](const auto& function) HWY_ATTR {
    for (int i = 0; i < count; ++i) out[i] = static_cast<X>(function(a[i], b[i], c[i]));
  };
  switch (step.opcode) {
    case Opcode::add: each([](X x, X y, X) { return bits(x) + bits(y); }); break;
    case Opcode::subtract: each([](X x, X y, X) { return bits(x) - bits(y); }); break;
    case Opcode::multiply: each([](X x, X y, X) { return bits(x) * bits(y); }); break;
    case Opcode::minimum: each([](X x, X y, X) { return x < y ? x : y; }); break;
    case Opcode::maximum: each([](X x, X y, X) { return x < y ? y : x; }); break;
    case Opcode::negate: each([](X x, X, X) { return 0 - bits(x); }); break;
    case Opcode::absolute:
      each([](X x, X, X) { return x > 0 || !std::is_signed_v<X> ? bits(x) : 0 - bits(x); });
      break;
    case Opcode::equal: each([](X x, X y, X) { return x == y; }); break;
    case Opcode::less: each([](X x, X y, X) { return x < y; }); break;
    case Opcode::less_equal: each([](X x, X y, X) { return x <= y; }); break;
    case Opcode::select: each([](X x, X y, X z) { return x != 0 ? y : z; }); break;
    case Opcode::bit_and: each([](X x, X y, X) { return x & y; }); break;
    case Opcode::truth: each([](X x, X, X) { return x != 0; }); break;
    case Opcode::divide:
      if constexpr (sizeof(X) > 1) divide(a, b, count, out);
      break;
    default: each([](X x, X, X) { return x; });
  }
  const int spare = step.spare_bits - (64 - 8 * static_cast<int>(sizeof(X)));
  for (int i = 0; spare > 0 && step.is_signed && i < count; ++i)
    out[i] = static_cast<X>(bits(out[i]) << spare) >> spare;
  for (int i = 0; spare > 0 && !step.is_signed && i < count; ++i)
    out[i] = static_cast<X>(bits(out[i]) << spare >> spare);
}

// Numbers of the lanes' own type are read where they lie.
template <class X>
const X* fetch(const TileOperand& operand, int64_t row, int64_t column, int count,
               X* HWY_RESTRICT spare) {
  const X* found = spare;
  visit_whole_storage(operand.storage, operand.data, [&]<class T>(const T* numbers) HWY_ATTR {
    numbers += row * operand.row_stride;
    // NOLINTBEGIN(bugprone-signed-char-misuse): these are numbers
    if (operand.one_per_row) {
      for (int i = 0; i < count; ++i) spare[i] = static_cast<X>(*numbers);
    } else if constexpr (std::is_same_v<T, X>) {
      found = numbers + column;
    } else {
      for (int i = 0; i < count; ++i) spare[i] = static_cast<X>(numbers[column + i]);
    }
    // NOLINTEND(bugprone-signed-char-misuse)
  });
  return found;
}

template <class X>
void run_in_lanes_of(const WholeProgram& program, const TileOperand* operands, int operand_count,
                     void* out, int64_t out_stride, Interval rows, Interval columns) {
  constexpr int tile = 1024 / sizeof(X);
  alignas(64) X room[WholeProgram::max_registers][tile];
  const X* registers[WholeProgram::max_registers];
  const int first_result = operand_count + program.constant_count;
  const int last = first_result + program.size - 1;
  for (int r = 0; r <= last; ++r) registers[r] = room[r];
  const int width = static_cast<int>(least(columns.end - columns.begin, tile));
  for (int c = 0; c < program.constant_count; ++c) {
    for (int i = 0; i < width; ++i)
      room[operand_count + c][i] = static_cast<X>(program.constants[c]);
  }
  const bool is_own_type = program.result_storage == (sizeof(X) == 1   ? Storage::u8
                                                      : sizeof(X) == 4 ? Storage::i32
                                                                       : Storage::i64);
  bool writes_directly = is_own_type;
  for (int i = 0; i < operand_count; ++i) writes_directly &= operands[i].data != out;
  // A last cast is left to the store.
  const Step& last_step = program.steps[program.size - 1];
  const bool skips_last = !is_own_type && last_step.opcode == Opcode::copy;

  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t column = columns.begin; column < columns.end; column += tile) {
      const int count = static_cast<int>(least(columns.end - column, tile));
      const int64_t start = row * out_stride + column;
      for (int i = 0; i < operand_count; ++i)
        registers[i] = fetch(operands[i], row, column, count, room[i]);
      for (int r = first_result; r <= last - (skips_last ? 1 : 0); ++r) {
        execute(program.steps[r - first_result], registers, count,
                r == last && writes_directly ? static_cast<X*>(out) + start : room[r]);
      }
      if (writes_directly) continue;
      visit_whole_storage(program.result_storage, out, [&]<class T>(const T* numbers) HWY_ATTR {
        T* HWY_RESTRICT to = const_cast<T*>(numbers) + start;
        const X* result = registers[skips_last ? last_step.in[0] : last];
        for (int i = 0, end = count; i < end; ++i) to[i] = static_cast<T>(result[i]);
      });
    }
  }
}

}  // namespace

void whole_elementwise(const WholeProgram& program, const TileOperand* operands, int operand_count,
                       void* out, int64_t out_stride, Interval rows, Interval columns) {
  bool fits_u8 = true;
  bool fits_i32 = true;
  for (int i = 0; i < operand_count; ++i) {
    fits_u8 &= operands[i].storage == Storage::u8;
    fits_i32 &= operands[i].storage != Storage::i64;
  }
  for (int i = 0; i < program.size; ++i) {
    const Step& step = program.steps[i];
    fits_u8 &= step.spare_bits == 56 && !step.is_signed && step.opcode != Opcode::divide;
    fits_i32 &= step.spare_bits >= (step.is_signed ? 32 : 33);
  }
  const auto run = fits_u8    ? run_in_lanes_of<uint8_t>
                   : fits_i32 ? run_in_lanes_of<int32_t>
                              : run_in_lanes_of<int64_t>;
  run(program, operands, operand_count, out, out_stride, rows, columns);
}

void scale_sums(const SumScaling& job, const int64_t* sums, int64_t count, int16_t* out) {
  const auto [multipliers, halves, shifts, zero_point, low, high] = job;
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t product = bits(sums[i]) * multipliers[i] + halves[i];
    const int64_t steps = static_cast<int64_t>(product) >> shifts[i];
    out[i] = static_cast<int16_t>(least(most(steps + zero_point, low), high));
  }
}

WHIMBREL_END_KERNELS
