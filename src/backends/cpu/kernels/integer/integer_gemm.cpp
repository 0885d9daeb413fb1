// The product of gemm_tiles.h on 8-bit numbers. Sums leave the registers only once, so the depth is
// not cut into blocks.

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/gemm_tiles.h"
#include "backends/cpu/kernels/integer/words.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// Zero points add a number of the row's times one of the column's to each sum.
struct Term {
  const int32_t* by_row;
  const int32_t* by_column;
};

struct Pass : PassOf<IntegerGemm> {
  const Term* terms;
  const Term* terms_end;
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

template <int rows, int vectors>
HWY_INLINE void store_bytes(const Narrower& narrow, const V (&scales)[vectors],
                            W (&sums)[rows][vectors], uint8_t* to, int64_t stride, int64_t width) {
  constexpr int together = vectors <= 2 ? 4 / vectors : 1;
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
HWY_INLINE void store_floats(const Pass& pass, int64_t row, const V (&scales)[vectors],
                             W (&sums)[rows][vectors]) {
  const IntegerEpilogue& epilogue = pass.epilogue;
  const Block<rows, vectors> block{row * pass.gemm.c_stride + pass.column, pass.gemm.c_stride,
                                   pass.width - (vectors - 1) * lanes};
  const auto count = [&](int v) { return v == vectors - 1 ? block.last_count : lanes; };
  V results[rows][vectors];
  const bool is_raw = epilogue.output == IntegerOutput::sums;
  WHIMBREL_UNROLL
  for (int v = 0; v < vectors; ++v) {
    const V bias = bias_at(epilogue.floats, pass.column + v * lanes, count(v));
    WHIMBREL_UNROLL
    for (int r = 0; r < rows; ++r) {
      const V scale = epilogue.row_scales != nullptr
                          ? scales[v] * splat(epilogue.row_scales[row + r])
                          : scales[v];
      results[r][v] = is_raw ? hn::BitCast(floats, sums[r][v])
                             : hn::MulAdd(hn::ConvertTo(floats, sums[r][v]), scale, bias);
    }
  }
  block.finish(results, {epilogue.floats, static_cast<float*>(pass.gemm.c)});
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
  HWY_INLINE static void tiles(const PassOf<IntegerGemm>& pass, Interval all, Ahead& next) {
    (pass.epilogue.output == IntegerOutput::bytes
         ? sum_tiles<rows, vectors, true>
         : sum_tiles<rows, vectors, false>)(static_cast<const Pass&>(pass), all, next);
  }

  // Shallow tiles are so short that all they share is worked out before them.
  template <int rows, int vectors, bool narrows>
  HWY_NOINLINE HWY_FLATTEN static void sum_tiles(const Pass& given, Interval all, Ahead& next) {
    const Pass pass = given;
    const IntegerEpilogue& epilogue = pass.epilogue;
    const IntegerColumns columns = epilogue.columns;
    const int64_t column = pass.column - pass.gemm.first_column;
    const Narrower narrow(epilogue.narrowing);
    const int64_t stride = pass.gemm.c_stride;
    uint8_t* const out = static_cast<uint8_t*>(pass.gemm.c) + pass.column;
    V scales[vectors];
    W biases[vectors];
    WHIMBREL_UNROLL
    for (int v = 0; v < vectors; ++v) {
      biases[v] = WHIMBREL_ISA::load(columns.bias + column + v * lanes);
      scales[v] = epilogue.scales == nullptr
                      ? splat(epilogue.scale)
                      : WHIMBREL_ISA::load(epilogue.scales + pass.column + v * lanes,
                                           least(pass.width - v * lanes, lanes));
    }
    Ahead ahead = next;
    for (int64_t row = all.begin; row < all.end; row += rows) {
      W sums[rows][vectors];
      WHIMBREL_UNROLL
      for (int i = 0; i < rows * vectors; ++i) sums[i / vectors][i % vectors] = biases[i % vectors];
      accumulate<Arithmetic>(static_cast<const PassOf<IntegerGemm>&>(pass), row, ahead, sums);
      const int64_t in_block = row - pass.rows.begin;
      for (const Term* term = pass.terms; HWY_UNLIKELY(term != pass.terms_end); ++term)
        add_outer_product(term->by_row + in_block, term->by_column + column, sums);
      if constexpr (narrows)
        store_bytes(narrow, scales, sums, out + row * stride, stride, pass.width);
      else
        store_floats(pass, row, scales, sums);
    }
    next = ahead;
  }

  HWY_INLINE static bool has_program(const PassOf<IntegerGemm>& pass) {
    return pass.epilogue.floats.program != nullptr;
  }
  HWY_INLINE static void finish_rows(const PassOf<IntegerGemm>& pass, Interval rows) {
    const Epilogue& rest = pass.epilogue.floats;
    pass.epilogue.elementwise(*rest.program, rest.operands, rest.operand_count, pass.gemm.c,
                              pass.gemm.c_stride, rows, {pass.column, pass.column + pass.width});
  }
};

// Of a vector of rows at once, so that they share the sums across lanes.
HWY_INLINE W sum_rows(const Pass& pass, const uint8_t* const* starts, int64_t count) {
  W sums[lanes];
  WHIMBREL_UNROLL
  for (W& sum : sums) sum = hn::Zero(words);
  const int64_t* run = pass.first_run;
  for (int64_t left = pass.depth; left > 0; left -= pass.gemm.run_length, ++run) {
    for_each_vector<byte_lanes>(pass.epilogue.run_bytes, [&](int64_t at, int64_t size) HWY_ATTR {
      WHIMBREL_UNROLL
      for (int r = 0; r < lanes; ++r) {
        if (r >= count) break;
        sums[r] = dot(hn::BitCast(words, load(starts[r] + *run + at, size)),
                      hn::Set(words, word_of_ones), sums[r]);
      }
    });
  }
  WHIMBREL_UNROLL
  for (int half = lanes / 2; half > 0; half /= 2) {
    WHIMBREL_UNROLL
    for (int i = 0; i < half; ++i) {
      sums[i] = hn::ConcatEven(words, sums[2 * i + 1], sums[2 * i]) +
                hn::ConcatOdd(words, sums[2 * i + 1], sums[2 * i]);
    }
  }
  return sums[0];
}

void multiply_block(const IntegerGemm& gemm, Interval rows, Interval columns) {
  const IntegerEpilogue& epilogue = *gemm.epilogue;
  const uint8_t* row_starts[most_block_rows];
  int32_t negated_sums[most_block_rows];
  int32_t negated_zero_points[most_block_rows];
  find_row_starts(gemm, rows, row_starts);
  Term terms[2];
  int term_count = 0;
  if (epilogue.columns.zero_points != nullptr)
    terms[term_count++] = {negated_sums, epilogue.columns.zero_points};
  const int64_t count = rows.end - rows.begin;
  int any_zero_point = 0;  // after a ReLU, there is none
  for (int64_t r = 0; r < count && epilogue.row_zero_points != nullptr; ++r) {
    const int zero_point = epilogue.row_zero_points[(rows.begin + r) * epilogue.row_zero_stride] ^
                           epilogue.row_zero_flip;
    negated_zero_points[r] = signed_data ? -static_cast<int8_t>(zero_point) : -zero_point;
    any_zero_point |= zero_point;
  }
  if (any_zero_point != 0) terms[term_count++] = {negated_zero_points, epilogue.columns.sums};
  Pass pass{{.gemm = gemm,
             .epilogue = epilogue,
             .row_starts = row_starts,
             .rows = rows,
             .first_run = gemm.run_offsets != nullptr ? gemm.run_offsets : &no_offset,
             .skipped = 0,
             .depth = gemm.depth,
             .is_first = true,
             .is_last = true},
            terms,
            terms + term_count};
  for (int64_t r = 0; r < count && epilogue.columns.zero_points != nullptr; r += lanes)
    store(hn::Neg(sum_rows(pass, row_starts + r, count - r)), negated_sums + r);
  for (int64_t column = columns.begin; column < columns.end; column += panel_width) {
    pass.b = gemm.b + column * (gemm.depth / Arithmetic::step);
    pass.column = gemm.first_column + column;
    pass.width = least(panel_width, columns.end - column);
    multiply_panel<Arithmetic>(static_cast<const PassOf<IntegerGemm>&>(pass));
  }
}

}  // namespace

void gemm(const IntegerGemm& gemm, Interval rows, Interval columns) {
  for_each_row_block(rows, gemm.depth / Arithmetic::step, columns.end - columns.begin,
                     4 * short_block_rows,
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
