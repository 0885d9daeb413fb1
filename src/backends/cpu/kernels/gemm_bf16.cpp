// The product on factors rounded to bf16. Tensors stay f32: each block of A is rounded into scratch
// memory, where its runs become one. The instructions are written out, so that they need no build
// of their own; only a CPU that has them is given these kernels.

#include "backends/cpu/kernels/gemm_floats.h"

#if WHIMBREL_HAS_BF16
WHIMBREL_BEGIN_KERNELS
namespace {

struct Pairs {
  HWY_INLINE static V multiply_add(V a, V b, V sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

// All of `first`, then all of `second`.
HWY_INLINE __m512i rounded(V first, V second) {
  __m512i halves;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(first.raw), "v"(second.raw));
  return halves;
}

HWY_INLINE void round_run(const float* from, int64_t length, uint16_t* to) {
  for_each_vector<2 * lanes>(length, [&](int64_t i, int64_t count) HWY_ATTR {
    const V second = count > lanes ? load(from + i + lanes, count - lanes) : zero();
    _mm512_mask_storeu_epi16(to + i, _bzhi_u32(~0U, count),
                             rounded(load(from + i, least(count, lanes)), second));
  });
}

// An odd depth ends in a zero.
void round_rows(const Pass& pass, int64_t pitch, const float** starts) {
  const int64_t count = pass.rows.end - pass.rows.begin;
  const float* const* rows = pass.row_starts;
  for (int64_t r = 0; r < count; ++r) starts[r] = pass.gemm.scratch + r * pitch;
  auto* to = reinterpret_cast<uint16_t*>(pass.gemm.scratch);
  const int64_t* run = pass.first_run;
  for (int64_t left = pass.depth, skipped = pass.skipped; left > 0; ++run, skipped = 0) {
    const int64_t length = least(pass.gemm.run_length - skipped, left);
    const int64_t offset = *run + skipped;
    for (int64_t r = 0; r < count; ++r) round_run(rows[r] + offset, length, to + 2 * r * pitch);
    to += length;
    left -= length;
  }
  for (int64_t r = 0; r < count && pass.depth % 2 != 0; ++r)
    std::memset(to + 2 * r * pitch, 0, sizeof *to);
}

void multiply_block(const Gemm& gemm, Interval rows, Interval columns) {
  const float* row_starts[most_block_rows];
  const float* rounded_starts[most_block_rows];
  find_row_starts(gemm, rows, row_starts);
  Gemm words = gemm;
  words.run_offsets = nullptr;
  int64_t k = 0;
  do {
    const Pass floats = pass_at(gemm, row_starts, rows, k);
    words.depth = words.run_length = divide_up(floats.depth, 2);
    round_rows(floats, divide_up(words.depth, lanes) * lanes, rounded_starts);
    Pass pass = pass_at(words, rounded_starts, rows, 0);
    pass.is_first = floats.is_first;
    pass.is_last = floats.is_last;
    multiply_panels<Pairs>(pass, k / 2, columns, density_to_skip(pass, columns));
    k += floats.depth;
  } while (k < gemm.depth);
}

// Lane i holds lane i of both.
HWY_INLINE V paired(V even, V odd) {
  const hn::RebindToSigned<Floats> ints;
  const auto order = hn::Iota(ints, 0) * hn::Set(ints, 0x10001) + hn::Set(ints, lanes << 16);
  return V{_mm512_castsi512_ps(_mm512_permutexvar_epi16(order.raw, rounded(even, odd)))};
}

}  // namespace

void gemm_bf16(const Gemm& gemm, Interval rows, Interval columns) {
  for_each_row_block(rows, gemm.depth / 2, columns.end - columns.begin, short_block_rows,
                     [&](Interval block) { multiply_block(gemm, block, columns); });
}

void pack_bf16(const float* b, int64_t stride, bool transposed, int64_t depth, int64_t columns,
               float* packed) {
  constexpr int64_t slice_depth = 32;
  float slice[slice_depth * panel_width];
  for (int64_t first = 0, block = block_depth(depth); first < depth; first += block) {
    const int64_t end = least(first + block, depth);
    for (int64_t column = 0; column < columns; column += panel_width) {
      const int64_t width = least(panel_width, columns - column);
      const int64_t pitch = divide_up(width, lanes) * lanes;
      for (int64_t k = first; k < end; k += slice_depth) {
        const int64_t rows = least(slice_depth, end - k);
        pack(b + (transposed ? column * stride + k : k * stride + column), stride, transposed, rows,
             width, slice);
        for (int64_t r = 0; r < rows; r += 2, packed += pitch) {
          for (int64_t i = 0; i < pitch; i += lanes) {
            const float* even = slice + r * pitch + i;
            store(paired(load(even), r + 1 < rows ? load(even + pitch) : zero()), packed + i);
          }
        }
      }
    }
  }
}

WHIMBREL_END_KERNELS
#endif
