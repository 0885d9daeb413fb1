// Runs a tile program. Each instruction is one loop over a tile, so choosing it costs little, and
// the temporaries stay in L1.

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/functions.h"
#include "backends/cpu/kernels/precise_functions.h"
#include "backends/cpu/kernels/storage.h"

WHIMBREL_BEGIN_KERNELS
namespace {

constexpr int64_t tile_floats = 1024;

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
HWY_INLINE void map_rows(Tile tile, Register out, const Function& function, Sources... in) {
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

// Registers are passed by reference, and never copied whole. A wide load of what was stored in
// pieces would wait for every store before it, those to the output among them.
template <int unroll, class Function, class... Sources>
HWY_NOINLINE HWY_FLATTEN void map(Tile tile, const Register& out, Function function,
                                  const Sources&... in) {
  map_rows<unroll>(tile, out, function, in...);
}

HWY_INLINE V truth(hn::Mask<Floats> mask) { return hn::IfThenElseZero(mask, splat(1)); }

#define UNARY(result) map<2>(tile, out, [](V x) HWY_ATTR { return result; }, a)
#define LONG(result) map<4>(tile, out, [](V x) HWY_ATTR { return result; }, a)
#define BINARY(result) map<2>(tile, out, [](V x, V y) HWY_ATTR { return result; }, a, b)
#define TERNARY(result) map<2>(tile, out, [](V x, V y, V z) HWY_ATTR { return result; }, a, b, c)

HWY_INLINE void execute(Opcode opcode, Tile tile, const Register& out, const Register& a,
                        const Register& b, const Register& c) {
  switch (opcode) {
    case Opcode::bit_and:
    case Opcode::copy: return UNARY(x);
    case Opcode::truth: return UNARY(hn::IfThenZeroElse(x == zero(), splat(1)));
    case Opcode::add: return BINARY(x + y);
    case Opcode::subtract: return BINARY(x - y);
    case Opcode::multiply: return BINARY(x * y);
    case Opcode::divide: return BINARY(x / y);
    case Opcode::power:
      return map<1>(tile, out, [](V x, V y) HWY_ATTR { return power(x, y); }, a, b);
    case Opcode::minimum: return BINARY(minimum(x, y));
    case Opcode::maximum: return BINARY(maximum(x, y));
    case Opcode::negate: return UNARY(hn::Neg(x));
    case Opcode::absolute: return UNARY(hn::Abs(x));
    case Opcode::square_root: return UNARY(hn::Sqrt(x));
    case Opcode::exp: return LONG(exp(x));
    case Opcode::log: return LONG(log(x));
    case Opcode::sin: return map<1>(tile, out, [](V x) HWY_ATTR { return sin(x); }, a);
    case Opcode::cos: return map<1>(tile, out, [](V x) HWY_ATTR { return cos(x); }, a);
    case Opcode::tanh: return LONG(tanh(x));
    case Opcode::erf: return LONG(erf(x));
    case Opcode::atan: return LONG(atan(x));
    case Opcode::log1p: return LONG(log1p(x));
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
    case Opcode::leaky: return BINARY(hn::IfThenElse(x < zero(), x * y, x));
    case Opcode::sigmoid: return LONG(splat(1) / logistic_divisor(x));
    case Opcode::silu: return LONG(x / logistic_divisor(x));
    case Opcode::gelu: return LONG(gelu(x));
    case Opcode::gelu_tanh: return LONG(gelu_tanh(x));
    case Opcode::hard_swish: return LONG(hard_swish(x));
  }
}

// Rows go `pitch` apart, which may be less than a vector: each then overwrites the last one's
// excess.
template <class Number>
HWY_INLINE void spell_out(const Number* from, const TileOperand& operand, Tile tile, int64_t pitch,
                          float* HWY_RESTRICT to) {
  const int64_t row_stride = operand.row_stride;
  for (int64_t r = 0; r < tile.rows; ++r, from += row_stride, to += pitch) {
    if (operand.one_per_row) {
      const V x = splat(as_float(*from));
      for (int64_t i = 0; i < pitch; i += lanes) store(x, to + i);
    } else if (tile.columns < lanes) {
      for (int64_t i = 0; i < tile.columns; ++i) to[i] = as_float(from[i]);
    } else {
      const int64_t last = tile.columns - lanes;
      for (int64_t i = 0; i < last; i += lanes) store(load_as_floats(from + i), to + i);
      store(load_as_floats(from + last), to + last);
    }
  }
}

void spell_out(const TileOperand& operand, int64_t row, int64_t column, Tile tile, int64_t pitch,
               float* to) {
  const int64_t start = row * operand.row_stride + (operand.one_per_row ? 0 : column);
  visit_storage(operand.storage, operand.data, [&](const auto* numbers) HWY_ATTR {
    spell_out(numbers + start, operand, tile, pitch, to);
  });
}

template <class Number>
HWY_NOINLINE HWY_FLATTEN void store_tile(const Register& given, Tile tile, Number* to,
                                         int64_t stride) {
  Register from = given;
  const int64_t last = tile.columns - lanes;
  for (int64_t row = 0; row < tile.rows; ++row, to += stride, from.data += from.row_stride) {
    if (last < 0) {
      Number all[lanes];
      store_as(load(from.data, tile.columns), all);
      std::memcpy(to, all, tile.columns * sizeof(Number));
      continue;
    }
    for (int64_t i = 0; i < last; i += lanes)
      store_as(load(from.data + i * from.column_step), to + i);
    store_as(load(from.data + last * from.column_step), to + last);
  }
}

HWY_INLINE bool is_read_in_place(const TileOperand& operand) {
  return operand.storage == Storage::f32 && !operand.one_per_row;
}

class Runner {
 public:
  HWY_INLINE Runner(const TileProgram& program, const TileOperand* operands, int operand_count,
                    void* out, int64_t out_stride)
      : program_(program),
        operands_(operands),
        operand_count_(operand_count),
        out_(out),
        out_stride_(out_stride) {}

  /// `widest` may exceed a tile if nothing is spelled out or kept between instructions.
  HWY_INLINE void run_by_rows(Interval rows, Interval columns, int64_t widest) {
    for (int64_t column = columns.begin; column < columns.end; column += widest) {
      const int64_t width = least(widest, columns.end - column);
      const int64_t pitch = divide_up(width, lanes) * lanes;
      if (column == columns.begin || width < widest) lay_out(pitch);
      const int64_t height = widest > tile_floats      ? tile_floats / lanes
                             : 2 * pitch > tile_floats ? 1
                                                       : static_cast<uint32_t>(tile_floats) /
                                                             static_cast<uint32_t>(pitch);
      for (int64_t row = rows.begin; row < rows.end; row += height) {
        const Tile tile{least(height, rows.end - row), width};
        for (int i = 0; i < operand_count_; ++i) {
          if (row == rows.begin || operands_[i].row_stride != 0) fetch(i, row, column, tile, pitch);
        }
        run_tile(tile, row * out_stride_ + column);
      }
    }
  }

  /// For whole rows that are narrow, which it runs as one long row.
  HWY_INLINE void run_flat(Interval rows) {
    const int64_t width = out_stride_;
    const int64_t height = tile_floats / width;
    lay_out(0);
    for (int64_t row = rows.begin; row < rows.end; row += height) {
      const Tile tile{least(height, rows.end - row), width};
      const Tile flat{1, tile.rows * width};
      for (int i = 0; i < operand_count_; ++i) {
        const TileOperand& operand = operands_[i];
        if (!operand.one_per_row && operand.row_stride == width) {
          fetch(i, row, 0, flat, 0);
        } else if (row == rows.begin || operand.row_stride != 0) {
          spell_out(operand, row, 0, tile, width, spares_[i]);
          registers_[i] = {spares_[i], 0, 1};
        }
      }
      run_tile(flat, row * width);
    }
  }

 private:
  HWY_INLINE bool gives_f32() const { return program_.result_storage == Storage::f32; }

  HWY_INLINE void lay_out(int64_t pitch) {
    for (int i = 0; i < program_.size; ++i) {
      const auto& [opcode, to, in] = program_.instructions[i];
      registers_[to] = {temporaries_[to - TileProgram::first_temporary], pitch, 1};
      for (const int index : in) {
        if (index < TileProgram::first_constant || index >= TileProgram::first_temporary) continue;
        const float* constant = program_.constants[index - TileProgram::first_constant];
        registers_[index] = {const_cast<float*>(constant), 0, 0};
      }
    }
    if (gives_f32()) registers_[TileProgram::result].row_stride = out_stride_;
  }

  HWY_INLINE void fetch(int index, int64_t row, int64_t column, Tile tile, int64_t pitch) {
    const TileOperand& operand = operands_[index];
    if (is_read_in_place(operand)) {
      auto* data = static_cast<float*>(const_cast<void*>(operand.data));
      registers_[index] = {data + row * operand.row_stride + column, operand.row_stride, 1};
      return;
    }
    if (operand.one_per_row) pitch = lanes;
    if (operand.row_stride == 0) tile.rows = 1;
    spell_out(operand, row, column, tile, pitch, spares_[index]);
    registers_[index] = {spares_[index], operand.row_stride == 0 ? 0 : pitch,
                         operand.one_per_row ? 0 : 1};
  }

  HWY_NOINLINE void run_tile(Tile tile, int64_t start) {
    int result = TileProgram::result;
    if (gives_f32()) registers_[result].data = static_cast<float*>(out_) + start;
    for (int i = 0; i < program_.size; ++i) {
      const auto& [opcode, to, in] = program_.instructions[i];
      if (opcode == Opcode::copy && !gives_f32()) {
        result = in[0];
      } else {
        execute(opcode, tile, registers_[to], registers_[in[0]], registers_[in[1]],
                registers_[in[2]]);
      }
    }
    if (gives_f32()) return;
    visit_storage(program_.result_storage, out_, [&]<class Number>(const Number* numbers) HWY_ATTR {
      store_tile(registers_[result], tile, const_cast<Number*>(numbers) + start, out_stride_);
    });
  }

  alignas(64) float temporaries_[TileProgram::max_temporaries + 1][tile_floats];
  alignas(64) float spares_[TileProgram::max_operands][tile_floats + max_lanes];
  Register registers_[TileProgram::result + 1];
  const TileProgram& program_;
  const TileOperand* operands_;
  int operand_count_;
  void* out_;
  int64_t out_stride_;
};

}  // namespace

void elementwise(const TileProgram& program, const TileOperand* operands, int operand_count,
                 void* out, int64_t out_stride, Interval rows, Interval columns) {
  const int64_t width = columns.end - columns.begin;
  const int64_t height = rows.end - rows.begin;
  const bool is_copy = program.instructions[0].opcode == Opcode::copy;
  bool needs_tiles = program.size > 1 || (program.result_storage != Storage::f32 && !is_copy);
  bool is_dense = width == out_stride;
  for (int i = 0; i < operand_count; ++i) {
    needs_tiles |= !operands[i].one_per_row && operands[i].storage != Storage::f32;
    is_dense &= operands[i].row_stride == (operands[i].one_per_row ? 0 : width);
  }
  const int64_t widest = needs_tiles ? tile_floats : int64_t{1} << 24;
  if (width == 0) return;
  if (const int source = program.instructions[0].in[0];
      program.size == 1 && is_copy && program.result_storage == Storage::f32 &&
      source < operand_count && operands[source].storage != Storage::f32 &&
      !operands[source].one_per_row) {
    float* first = static_cast<float*>(out) + rows.begin * out_stride + columns.begin;
    return spell_out(operands[source], rows.begin, columns.begin, {height, width}, out_stride,
                     first);
  }
  Runner runner(program, operands, operand_count, out, out_stride);
  if (is_dense) return runner.run_by_rows({0, 1}, {rows.begin * width, rows.end * width}, widest);
  if (width < 2 * lanes && width != lanes && width == out_stride &&
      height * width > 2 * tile_floats)
    return runner.run_flat(rows);
  runner.run_by_rows(rows, columns, widest);
}

WHIMBREL_END_KERNELS
