// Runs a tile program. Each instruction is one loop over a tile, so choosing it costs little, and
// the temporaries stay in L1.

#include <cmath>

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/storage.h"

WHIMBREL_BEGIN_KERNELS
namespace {

constexpr int64_t tile_floats = 512;

struct Register {
  float* data;
  int64_t row_stride;
  int64_t column_step;  // 0 for a constant, which fills one vector
};

struct Tile {
  int64_t rows;
  int64_t columns;
};

// Long functions go four vectors at a time, which the compiler interleaves: one alone would keep
// the CPU waiting on its own results.
template <int unroll, class Function, class... Sources>
HWY_NOINLINE HWY_FLATTEN void map(Tile tile, Register out, const Function& function,
                                  Sources... in) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    int64_t column = 0;
    const auto step = [&]<int vectors>(int64_t count) HWY_ATTR {
      V results[vectors];
      WHIMBREL_UNROLL
      for (int v = 0; v < vectors; ++v)
        results[v] = function(load(in.data + (column + v * lanes) * in.column_step, count)...);
      WHIMBREL_UNROLL
      for (int v = 0; v < vectors; ++v) store(results[v], out.data + column + v * lanes, count);
      column += vectors * lanes;
    };
    while (column + unroll * lanes <= tile.columns) step.template operator()<unroll>(lanes);
    if (unroll > 2 && column + 2 * lanes <= tile.columns) step.template operator()<2>(lanes);
    while (column < tile.columns) step.template operator()<1>(least(lanes, tile.columns - column));
    out.data += out.row_stride;
    ((in.data += in.row_stride), ...);
  }
}

// For what is too rare to deserve vector code.
template <class Function>
HWY_INLINE V lane_by_lane(V a, V b, const Function& function) {
  float left[lanes];
  float right[lanes];
  store(a, left);
  store(b, right);
  for (int i = 0; i < lanes; ++i) left[i] = function(left[i], right[i]);
  return load(left);
}

HWY_INLINE V truth(hn::Mask<Floats> mask) { return hn::IfThenElseZero(mask, splat(1)); }

HWY_INLINE V saturate(V x, V low, V high) {
  return hn::IfThenElseZero(x == x, clamp(x, low, high));
}

#define UNARY(result) map<1>(tile, out, [](V x) HWY_ATTR { return result; }, a)
#define LONG(result) map<4>(tile, out, [](V x) HWY_ATTR { return result; }, a)
#define BINARY(result) map<1>(tile, out, [](V x, V y) HWY_ATTR { return result; }, a, b)
#define TERNARY(result) map<1>(tile, out, [](V x, V y, V z) HWY_ATTR { return result; }, a, b, c)

void execute(Opcode opcode, Tile tile, const Register& out, const Register& a, const Register& b,
             const Register& c) {
  switch (opcode) {
    case Opcode::bit_and:
    case Opcode::truth:
    case Opcode::copy: return UNARY(x);
    case Opcode::add: return BINARY(x + y);
    case Opcode::subtract: return BINARY(x - y);
    case Opcode::multiply: return BINARY(x * y);
    case Opcode::divide: return BINARY(x / y);
    case Opcode::power: return BINARY(lane_by_lane(x, y, powf));
    case Opcode::minimum: return BINARY(minimum(x, y));
    case Opcode::maximum: return BINARY(maximum(x, y));
    case Opcode::negate: return UNARY(hn::Neg(x));
    case Opcode::absolute: return UNARY(hn::Abs(x));
    case Opcode::square_root: return UNARY(hn::Sqrt(x));
    case Opcode::exp: return LONG(exp(x));
    case Opcode::log: return LONG(log(x));
    case Opcode::sin: return UNARY(lane_by_lane(x, x, [](float v, float) { return sinf(v); }));
    case Opcode::cos: return UNARY(lane_by_lane(x, x, [](float v, float) { return cosf(v); }));
    case Opcode::tanh: return LONG(tanh(x));
    case Opcode::erf: return LONG(erf(x));
    case Opcode::floor: return UNARY(hn::Floor(x));
    case Opcode::round: return UNARY(hn::Round(x));
    case Opcode::equal: return BINARY(truth(x == y));
    case Opcode::less: return BINARY(truth(x < y));
    case Opcode::less_equal: return BINARY(truth(x <= y));
    case Opcode::select: return TERNARY(hn::IfThenElse(x == zero(), z, y));
    case Opcode::truncate: return TERNARY(hn::Trunc(saturate(x, y, z)));
    case Opcode::multiply_add: return TERNARY(hn::MulAdd(x, y, z));
    case Opcode::clamp: return TERNARY(clamp(x, y, z));
    case Opcode::quantize: return TERNARY(hn::Round(x / y) + z);
    case Opcode::dequantize: return TERNARY((x - y) * z);
    case Opcode::sigmoid: return LONG(splat(1) / logistic_divisor(x));
    case Opcode::silu: return LONG(x / logistic_divisor(x));
    case Opcode::gelu: return LONG(gelu(x));
    case Opcode::gelu_tanh: return LONG(gelu_tanh(x));
    case Opcode::hard_swish: return LONG(hard_swish(x));
  }
}

template <class Number>
HWY_INLINE Register spell_out(const Number* from, const TileOperand& operand, Tile tile,
                              int64_t pitch, float* HWY_RESTRICT spare) {
  const int64_t spare_stride = operand.one_per_row ? lanes : pitch;
  const int64_t rows = operand.row_stride == 0 ? 1 : tile.rows;
  for (int64_t r = 0; r < rows; ++r, from += operand.row_stride) {
    float* to = spare + r * spare_stride;
    if (operand.one_per_row) {
      store(splat(static_cast<float>(*from)), to);
    } else {
      int64_t i = 0;
      for (; i + lanes <= tile.columns; i += lanes) store(load_as_floats(from + i), to + i);
      if (i > 0 && i < tile.columns)
        store(load_as_floats(from + tile.columns - lanes), to + tile.columns - lanes);
      for (; tile.columns < lanes && i < tile.columns; ++i) to[i] = static_cast<float>(from[i]);
    }
  }
  return {spare, operand.row_stride == 0 ? 0 : spare_stride, operand.one_per_row ? 0 : 1};
}

// Floats are read where they lie. Anything else is spelled out in `spare` first.
Register fetch(const TileOperand& operand, int64_t row, int64_t column, Tile tile, int64_t pitch,
               float* spare) {
  const int64_t start = row * operand.row_stride + (operand.one_per_row ? 0 : column);
  if (operand.storage == Storage::f32 && !operand.one_per_row)
    return {static_cast<float*>(const_cast<void*>(operand.data)) + start, operand.row_stride, 1};
  return visit_storage(operand.storage, operand.data, [&](const auto* numbers) HWY_ATTR {
    return spell_out(numbers + start, operand, tile, pitch, spare);
  });
}

void store_bytes(const Register from, Tile tile, bool is_signed, uint8_t* to, int64_t stride) {
  const hn::Rebind<uint8_t, Floats> bytes;
  const V low = splat(is_signed ? -128 : 0);
  const V high = splat(is_signed ? 127 : 255);
  for (int64_t row = 0; row < tile.rows; ++row, to += stride) {
    const auto narrow = [&](int64_t i, int64_t count) HWY_ATTR {
      const V x = saturate(load(from.data + row * from.row_stride + i * from.column_step, count),
                           low, high);
      return hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<Floats>(),
                                               hn::ConvertTo(hn::RebindToSigned<Floats>(), x)));
    };
    int64_t i = 0;
    for (; i + lanes <= tile.columns; i += lanes) hn::StoreU(narrow(i, lanes), bytes, to + i);
    if (i == 0) {
      uint8_t all[lanes];
      hn::StoreU(narrow(0, tile.columns), bytes, all);
      std::memcpy(to, all, tile.columns);
    } else if (i < tile.columns) {
      hn::StoreU(narrow(tile.columns - lanes, lanes), bytes, to + tile.columns - lanes);
    }
  }
}

}  // namespace

void elementwise(const TileProgram& program, const TileOperand* operands, int operand_count,
                 void* out, int64_t out_stride, Interval rows, Interval columns) {
  if (program.size == 1 && operand_count == 1 && program.result_storage == Storage::f32 &&
      operands[0].data == out && program.instructions[0].opcode >= Opcode::sigmoid &&
      program.instructions[0].in[0] == 0) {
    // An activation in place, as most epilogues are, needs no tiles.
    const bool is_dense = columns.end - columns.begin == out_stride;
    const Tile all{is_dense ? 1 : rows.end - rows.begin,
                   (columns.end - columns.begin) * (is_dense ? rows.end - rows.begin : 1)};
    const Register x{static_cast<float*>(out) + rows.begin * out_stride + columns.begin, out_stride,
                     1};
    return execute(program.instructions[0].opcode, all, x, x, x, x);
  }
  constexpr int first_constant = TileProgram::first_constant;
  constexpr int first_temporary = TileProgram::first_temporary;
  alignas(64) float temporaries[TileProgram::max_temporaries + 1][tile_floats];
  alignas(64) float spares[TileProgram::max_operands][tile_floats];
  Register sources[TileProgram::max_operands];

  for (int64_t column = columns.begin; column < columns.end; column += tile_floats) {
    const int64_t width = least(tile_floats, columns.end - column);
    const int64_t pitch = divide_up(width, lanes) * lanes;
    const int64_t height = static_cast<uint32_t>(tile_floats) / static_cast<uint32_t>(pitch);
    for (int64_t row = rows.begin; row < rows.end; row += height) {
      const Tile tile{least(height, rows.end - row), width};
      const int64_t start = row * out_stride + column;
      for (int i = 0; i < operand_count; ++i) {
        sources[i] = fetch(operands[i], row, column, tile, pitch, spares[i]);
      }
      const auto find = [&](int index) -> Register {
        if (index < first_constant) return sources[index];
        if (index < first_temporary)
          return {const_cast<float*>(program.constants[index - first_constant]), 0, 0};
        if (index < TileProgram::result || program.result_storage != Storage::f32)
          return {temporaries[index - first_temporary], pitch, 1};
        return {static_cast<float*>(out) + start, out_stride, 1};
      };
      for (int i = 0; i < program.size; ++i) {
        const auto& [opcode, to, in] = program.instructions[i];
        execute(opcode, tile, find(to), find(in[0]), find(in[1]), find(in[2]));
      }
      if (program.result_storage != Storage::f32) {
        store_bytes(find(TileProgram::result), tile, program.result_storage == Storage::i8,
                    static_cast<uint8_t*>(out) + start, out_stride);
      }
    }
  }
}

WHIMBREL_END_KERNELS
