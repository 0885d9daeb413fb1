// The product for a B of few columns. Each column takes two neighbouring lanes, for two steps of
// depth, so one load of A serves twice as much, and half a vector of columns wastes none. The two
// sums meet on their way out. B is packed run by run, and is too small to need blocks.

#include "backends/cpu/kernels/gemm_floats.h"

WHIMBREL_BEGIN_KERNELS
namespace {

constexpr int half = lanes / 2;

HWY_INLINE V add_neighbours(V first, V second) {
  return hn::ConcatEven(floats, second, first) + hn::ConcatOdd(floats, second, first);
}

struct Arithmetic {
  static constexpr int step = 2;

  HWY_INLINE static V broadcast(const float* a) {
    double both = 0;
    std::memcpy(&both, a, sizeof both);
    return hn::BitCast(floats, hn::Set(hn::Repartition<double, Floats>(), both));
  }
  HWY_INLINE static V broadcast_half(const float* a) { return hn::OddEven(zero(), splat(*a)); }
  HWY_INLINE static V load(const float* b) { return WHIMBREL_ISA::load(b); }
  HWY_INLINE static V multiply_add(V a, V b, V sum) { return hn::MulAdd(a, b, sum); }

  template <int rows, int halves>
  HWY_NOINLINE HWY_FLATTEN static void tiles(const Pass& given, Interval all, Ahead& next) {
    constexpr int vectors = (halves + 1) / 2;
    const Pass pass = given;
    const Ending ending(pass.epilogue, pass.gemm.c);
    Block<rows, vectors> block{all.begin * pass.gemm.c_stride + pass.column, pass.gemm.c_stride,
                               pass.width - (vectors - 1) * lanes};
    V biases[vectors];
    for (int v = 0; v < vectors; ++v)
      biases[v] =
          bias_at(pass.epilogue, pass.column + v * lanes, least(pass.width - v * lanes, lanes));
    for (int64_t row = all.begin; row < all.end; row += rows, block.offset += rows * block.stride) {
      V parts[rows][halves];
      WHIMBREL_UNROLL
      for (int i = 0; i < rows * halves; ++i) parts[i / halves][i % halves] = zero();
      block.prefetch(ending.output);
      accumulate<Arithmetic>(pass, row, next, parts);
      V sums[rows][vectors];
      WHIMBREL_UNROLL
      for (int i = 0; i < rows * vectors; ++i) {
        const int r = i / vectors;
        const int v = i % vectors;
        sums[r][v] =
            add_neighbours(parts[r][2 * v], parts[r][least(2 * v + 1, halves - 1)]) + biases[v];
      }
      block.finish(sums, ending);
    }
  }
};

template <int halves = 3>
HWY_INLINE void multiply(const Pass& pass) {
  if constexpr (halves > 1) {
    if (pass.width <= (halves - 1) * half) return multiply<halves - 1>(pass);
  }
  constexpr int height = registers == 32 ? 8 : halves == 1 ? 8 : 12 / halves;
  Ahead ahead{reinterpret_cast<uintptr_t>(pass.b), 0};
  const int64_t rest = (pass.rows.end - pass.rows.begin) % height;
  Arithmetic::tiles<height, halves>(pass, {pass.rows.begin, pass.rows.end - rest}, ahead);
  Arithmetic::tiles<1, halves>(pass, {pass.rows.end - rest, pass.rows.end}, ahead);
}

}  // namespace

void gemm_narrow(const Gemm& gemm, Interval rows, Interval columns) {
  for_each_row_block(rows, gemm.depth, gemm.columns, short_block_rows, [&](Interval block) {
    const float* row_starts[most_block_rows];
    find_row_starts(gemm, block, row_starts);
    Pass pass = pass_at(gemm, row_starts, block, 0);
    pass.depth = gemm.depth;
    pass.b = gemm.b;
    pass.column = gemm.first_column;
    pass.width = columns.end;
    multiply(pass);
    run_program(pass.epilogue, gemm.c, gemm.c_stride, block,
                {pass.column, pass.column + pass.width});
  });
}

void pack_narrow(const float* b, int64_t stride, bool transposed, int64_t depth, int64_t columns,
                 float* packed) {
  for (int64_t first = 0; first < depth; first += 2) {
    for (int64_t column = 0; column < divide_up(columns, half) * half; ++column) {
      for (int64_t k = first; k < first + 2; ++k)
        *packed++ = column < columns && k < depth
                        ? b[transposed ? column * stride + k : k * stride + column]
                        : 0;
    }
  }
}

WHIMBREL_END_KERNELS
