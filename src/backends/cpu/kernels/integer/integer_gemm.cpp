// The product of gemm_tiles.h on 8-bit numbers. Sums leave the registers only once, so the depth is
// not cut into blocks.

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/gemm_tiles.h"
#include "backends/cpu/kernels/integer/words.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// What each row adds to a sum, times a number of the column's.
struct Pass : PassOf<IntegerGemm> {
  const int32_t* negated_sums;
  const int32_t* negated_zero_points;
};

template <int rows, int vectors>
HWY_INLINE void add_outer_product(const int32_t* by_row, const int32_t* by_column,
                                  W (&sums)[rows][vectors]) {
  WHIMBREL_UNROLL
  for (int r = 0; r < rows; ++r) {
    WHIMBREL_UNROLL
    for (int v = 0; v < vectors; ++v)
      sums[r][v] = sums[r][v] + hn::Set(words, by_row[r]) * load(by_column + v * lanes);
  }
}

// `v` holds `parts` rows, of which the first `rows` exist.
template <int parts, class Tag>
HWY_INLINE void store_rows(Tag tag, hn::Vec<Tag> v, int rows, uint8_t* to, int64_t stride,
                           int64_t width) {
  if constexpr (parts == 1) {
    store(tag, v, to, width);
  } else {
    constexpr int half = parts / 2;
    const hn::Half<Tag> narrow;
    store_rows<half>(narrow, hn::LowerHalf(narrow, v), rows, to, stride, width);
    if (rows <= half) return;
    store_rows<half>(narrow, hn::UpperHalf(narrow, v), rows - half, to + half * stride, stride,
                     width);
  }
}

template <int rows, int vectors>
HWY_INLINE void store_bytes(const Pass& pass, int64_t row, const V (&scales)[vectors],
                            W (&sums)[rows][vectors]) {
  constexpr int together = vectors <= 2 ? 4 / vectors : 1;
  const Narrower narrow(pass.epilogue.narrowing);
  const int64_t stride = pass.gemm.c_stride;
  const int64_t width = pass.width;
  uint8_t* to = static_cast<uint8_t*>(pass.gemm.c) + row * stride + pass.column;
  WHIMBREL_UNROLL
  for (int r = 0; r < rows; r += together, to += together * stride) {
    make_opaque(to);
    W steps[4];
    WHIMBREL_UNROLL
    for (int i = 0; i < 4; ++i) {
      const bool exists = i / vectors < together && r + i / vectors < rows;
      steps[i] =
          exists ? scaled(sums[r + i / vectors][i % vectors], scales[i % vectors]) : steps[0];
    }
    const B all = narrow(steps[0], steps[1], steps[2], steps[3]);
    if (together > 1 && r + together <= rows && stride == vectors * lanes && width == stride) {
      hn::StoreU(all, bytes, to);
    } else {
      store_rows<together>(bytes, all, rows - r, to, stride, width);
    }
  }
}

template <int rows, int vectors>
HWY_INLINE void store_sums(const Pass& pass, int64_t row, W (&sums)[rows][vectors]) {
  const IntegerEpilogue& epilogue = pass.epilogue;
  const Block<rows, vectors> block{row * pass.gemm.c_stride + pass.column, pass.gemm.c_stride,
                                   pass.width - (vectors - 1) * lanes};
  const auto count = [&](int v) { return v == vectors - 1 ? block.last_count : lanes; };
  V scales[vectors];
  WHIMBREL_UNROLL
  for (int v = 0; v < vectors; ++v) {
    scales[v] = epilogue.scales != nullptr
                    ? load(epilogue.scales + pass.column + v * lanes, count(v))
                    : splat(epilogue.scale);
  }
  if (epilogue.output == IntegerOutput::bytes) return store_bytes(pass, row, scales, sums);

  V results[rows][vectors];
  const bool is_raw = epilogue.output == IntegerOutput::sums;
  WHIMBREL_UNROLL
  for (int v = 0; v < vectors; ++v) {
    const V bias = bias_at(epilogue.floats, pass.column + v * lanes, count(v));
    WHIMBREL_UNROLL
    for (int r = 0; r < rows; ++r) {
      results[r][v] = is_raw ? hn::BitCast(floats, sums[r][v])
                             : hn::MulAdd(hn::ConvertTo(floats, sums[r][v]), scales[v], bias);
    }
  }
  block.finish(results, epilogue.floats, static_cast<float*>(pass.gemm.c));
}

struct Arithmetic {
  static constexpr int step = 4;

  HWY_INLINE static W load(const int32_t* b) { return load_weights(b); }
  HWY_INLINE static W multiply_add(W a, W b, W sum) { return dot<true>(a, b, sum); }
  HWY_INLINE static W broadcast(const uint8_t* a) {
    int32_t word = 0;
    std::memcpy(&word, a, sizeof word);
    return hn::Set(words, word);
  }

  template <int rows, int vectors>
  HWY_NOINLINE HWY_FLATTEN static void tile(const PassOf<IntegerGemm>& base, int64_t row,
                                            Ahead& next) {
    const auto& pass = static_cast<const Pass&>(base);
    const IntegerColumns& columns = pass.epilogue.columns;
    const int64_t column = pass.column - pass.gemm.first_column;
    W sums[rows][vectors];
    WHIMBREL_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const W bias = WHIMBREL_ISA::load(columns.bias + column + v * lanes);
      WHIMBREL_UNROLL
      for (int r = 0; r < rows; ++r) sums[r][v] = bias;
    }
    accumulate<Arithmetic>(base, row, next, sums);
    const int64_t in_block = row - pass.rows.begin;
    if (columns.zero_points != nullptr)
      add_outer_product(pass.negated_sums + in_block, columns.zero_points + column, sums);
    if (pass.epilogue.row_zero_points != nullptr)
      add_outer_product(pass.negated_zero_points + in_block, columns.sums + column, sums);
    store_sums(pass, row, sums);
  }

  HWY_INLINE static void finish_rows(const PassOf<IntegerGemm>& pass, Interval rows) {
    const Epilogue& rest = pass.epilogue.floats;
    if (rest.program == nullptr) return;
    pass.epilogue.elementwise(*rest.program, rest.operands, rest.operand_count, pass.gemm.c,
                              pass.gemm.c_stride, rows, {pass.column, pass.column + pass.width});
  }
};

int32_t sum_row(const Pass& pass, const uint8_t* start) {
  const W all_ones = hn::Set(words, word_of_ones);
  W sum = hn::Zero(words);
  const int64_t* run = pass.first_run;
  for (int64_t left = pass.depth; left > 0; left -= pass.gemm.run_length, ++run) {
    for_each_byte_vector(pass.epilogue.run_bytes, [&](int64_t at, int64_t count) HWY_ATTR {
      sum = dot(hn::BitCast(words, load(start + *run + at, count)), all_ones, sum);
    });
  }
  return hn::GetLane(hn::SumOfLanes(words, sum));
}

void multiply_block(const IntegerGemm& gemm, Interval rows, Interval columns) {
  const IntegerEpilogue& epilogue = *gemm.epilogue;
  const uint8_t* row_starts[most_block_rows];
  int32_t negated_sums[most_block_rows];
  int32_t negated_zero_points[most_block_rows];
  find_row_starts(gemm, rows, row_starts);
  Pass pass{{.gemm = gemm,
             .epilogue = epilogue,
             .row_starts = row_starts,
             .rows = rows,
             .first_run = gemm.run_offsets != nullptr ? gemm.run_offsets : &no_offset,
             .skipped = 0,
             .depth = gemm.depth,
             .is_first = true,
             .is_last = true},
            negated_sums,
            negated_zero_points};
  const int64_t count = rows.end - rows.begin;
  for (int64_t r = 0; r < count && epilogue.columns.zero_points != nullptr; ++r)
    negated_sums[r] = -sum_row(pass, row_starts[r]);
  for (int64_t r = 0; r < count && epilogue.row_zero_points != nullptr; ++r) {
    const int zero_point = epilogue.row_zero_points[(rows.begin + r) * epilogue.row_zero_stride] ^
                           epilogue.row_zero_flip;
    negated_zero_points[r] = signed_data ? -static_cast<int8_t>(zero_point) : -zero_point;
  }
  for (int64_t column = columns.begin; column < columns.end; column += panel_width) {
    pass.b = gemm.b + column * (gemm.depth / Arithmetic::step);
    pass.column = gemm.first_column + column;
    pass.width = least(panel_width, columns.end - column);
    multiply_panel<Arithmetic>(static_cast<const PassOf<IntegerGemm>&>(pass));
  }
}

}  // namespace

void gemm(const IntegerGemm& gemm, Interval rows, Interval columns) {
  for_each_row_block(rows, gemm.depth / Arithmetic::step * (columns.end - columns.begin),
                     [&](Interval block) { multiply_block(gemm, block, columns); });
}

void pack(const uint8_t* b, int64_t depth, int64_t columns, uint8_t flip, int32_t* packed) {
  for (int64_t column = 0; column < columns; column += panel_width) {
    const int64_t width = least(panel_width, columns - column);
    for (int64_t k = 0; k < depth; k += numbers_per_word) {
      const uint8_t* lines[numbers_per_word];
      for (int i = 0; i < numbers_per_word; ++i)
        lines[i] = k + i < depth ? b + (k + i) * columns + column : nullptr;
      interleave(lines, width, flip, flip, packed);
      packed += divide_up(width, lanes) * lanes;
    }
  }
}

void sum_columns(const int32_t* packed, int64_t depth, int64_t columns, int32_t* sums) {
  for (int64_t column = 0; column < columns; column += panel_width) {
    const int64_t vectors = divide_up(least(panel_width, columns - column), lanes);
    W totals[panel_vectors];
    for (W& total : totals) total = hn::Zero(words);
    for (int64_t k = 0; k < depth; ++k, packed += vectors * lanes) {
      WHIMBREL_UNROLL
      for (int v = 0; v < panel_vectors; ++v) {
        if (v < vectors)
          totals[v] =
              dot(hn::Set(words, word_of_ones), load_weights(packed + v * lanes), totals[v]);
      }
    }
    for (int v = 0; v < vectors; ++v) store(totals[v], sums + column + v * lanes);
  }
}

WHIMBREL_END_KERNELS
