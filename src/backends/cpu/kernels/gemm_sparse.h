#pragma once

// The product for an A that is mostly zeros, as it is after a ReLU. It reads the same packed B.
//
// Each element of A that is not zero adds its row of B to its row of C. That takes one load for
// each multiply-add, which only L1 can keep up with. So the depth goes by in short chunks, and all
// rows pass through one chunk of B before the next.

#include "backends/cpu/kernels/gemm_pass.h"

WHIMBREL_BEGIN_KERNELS

/// The sparse product sums up to this many vectors of one row at once: enough to fill the FMA
/// pipes.
inline constexpr int sparse_vectors = 8;
inline constexpr int sparse_width = sparse_vectors * lanes;
inline constexpr int least_sparse_vectors = 3;
inline constexpr int least_sparse_width = (least_sparse_vectors - 1) * lanes + 1;

/// A bit for each of up to 64 words that is not zero, be it a float or a pair of bf16.
HWY_INLINE uint64_t nonzero_bits(const float* a, int64_t length) {
  uint64_t bits = 0;
  const hn::RebindToSigned<Floats> ints;
  const auto add = [&](int64_t i, int64_t count) HWY_ATTR {
    const auto sizes = hn::BitCast(ints, load(a + i, count)) & hn::Set(ints, 0x7fff7fff);
    bits |= bits_of(hn::RebindMask(floats, sizes > hn::Zero(ints))) << i;
  };
  if (length == 64) {
    WHIMBREL_UNROLL
    for (int i = 0; i < 64; i += lanes) add(i, lanes);
  } else {
    for_each_vector(length, add);
  }
  return bits;
}

struct Chunk {
  int64_t offset;  // in a row of A
  int64_t length;
  int64_t k;  // in the block of depth

  bool is_first;
  bool is_last;
};

template <class Factors, int vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_chunk(const Pass& pass, const Chunk chunk) {
  constexpr int panels = divide_up(vectors, panel_vectors);
  constexpr int last_pitch = (vectors - (panels - 1) * panel_vectors) * lanes;
  const auto pitch = [](int panel) { return panel + 1 < panels ? panel_width : last_pitch; };
  const int64_t count = pass.rows.end - pass.rows.begin;
  const int64_t panel_stride = pass.depth * panel_width;
  const int64_t c_stride = pass.gemm.c_stride;
  const int64_t lines_ahead = divide_up(pass.gemm.sparse_chunk * panel_width / max_lanes, count);
  const float* b[panels];
  uintptr_t ahead[panels];
  for (int p = 0; p < panels; ++p) {
    b[p] = pass.b + p * panel_stride + chunk.k * pitch(p);
    const int64_t next = chunk.k + chunk.length < pass.depth ? (chunk.k + chunk.length) * pitch(p)
                                                             : pass.depth * vectors * lanes;
    ahead[p] = reinterpret_cast<uintptr_t>(pass.b) + (p * panel_stride + next) * sizeof(float);
  }

  const Ending ending(pass.epilogue, pass.gemm.c, chunk.is_first, chunk.is_last);
  uint64_t next_bits = nonzero_bits(pass.row_starts[0] + chunk.offset, chunk.length);
  for (int64_t r = 0; r < count; ++r) {
    const float* a = pass.row_starts[r] + chunk.offset;
    const Block<1, vectors> block{(pass.rows.begin + r) * c_stride + pass.column, c_stride,
                                  pass.width - (vectors - 1) * lanes};
    V sums[1][vectors];
    start_sums(pass, chunk.is_first, block, sums);

    // The next row's bits are ready early, so the end of its loop is known before it is reached.
    uint64_t bits = next_bits;
    if (r + 1 < count) {
      next_bits = nonzero_bits(pass.row_starts[r + 1] + chunk.offset, chunk.length);
      block.prefetch(pass.gemm.c + c_stride);
    }
    for (int64_t line = 0; line < lines_ahead; ++line) {
      WHIMBREL_UNROLL
      for (int p = 0; p < panels; ++p) prefetch(ahead[p] + (r * lines_ahead + line) * 64);
    }

    const auto add_next = [&](V(&to)[vectors]) HWY_ATTR {
      const uint64_t k = hwy::Num0BitsBelowLS1Bit_Nonzero64(bits);
      bits &= bits - 1;
      const V x = splat(a[k]);
      WHIMBREL_UNROLL
      for (int v = 0; v < vectors; ++v) {
        const int p = v / panel_vectors;
        to[v] =
            Factors::multiply_add(x, load(b[p] + k * pitch(p) + v % panel_vectors * lanes), to[v]);
      }
    };
    if constexpr (2 * vectors > sparse_vectors) {
      while (bits != 0) add_next(sums[0]);  // NOLINT(bugprone-infinite-loop)
    } else {
      // So few sums would wait on themselves, so two sets take turns.
      V others[vectors];
      for (V& other : others) other = zero();
      while (bits != 0) {  // NOLINT(bugprone-infinite-loop): add_next clears one
        add_next(sums[0]);
        if (bits != 0) add_next(others);
      }
      for (int v = 0; v < vectors; ++v) sums[0][v] = sums[0][v] + others[v];
    }
    block.finish(sums, ending);
  }
}

template <class Factors, int vectors = sparse_vectors>
HWY_INLINE void multiply_columns(const Pass& pass, const Chunk& chunk) {
  if (pass.width > (vectors - 1) * lanes) return multiply_chunk<Factors, vectors>(pass, chunk);
  if constexpr (vectors > least_sparse_vectors) multiply_columns<Factors, vectors - 1>(pass, chunk);
}

/// The share of a sample of A that is not zero.
HWY_INLINE float density(const Pass& pass) {
  constexpr int64_t samples = 8;
  const int64_t count = pass.rows.end - pass.rows.begin;
  const int64_t length = least(pass.gemm.run_length, 64);
  int64_t nonzeros = 0;
  for (int64_t i = 0; i < samples; ++i) {
    // Spread over the rows and along a run, and through the runs by a stride of its own.
    const int64_t run =
        pass.gemm.run_offsets != nullptr
            ? pass.gemm.run_offsets[i * 5 % (pass.gemm.depth / pass.gemm.run_length)]
            : 0;
    const float* a = pass.row_starts[(2 * i + 1) * count / (2 * samples)] + run +
                     (pass.gemm.run_length - length) * i / samples;
    nonzeros += static_cast<int64_t>(hwy::PopCount(nonzero_bits(a, length)));
  }
  return static_cast<float>(nonzeros) / static_cast<float>(samples * length);
}

/// For `least_sparse_width` to `sparse_width` columns.
template <class Factors>
HWY_NOINLINE void multiply_sparse(const Pass& pass) {
  const int64_t* run = pass.first_run;
  for (int64_t k = 0, skipped = pass.skipped; k < pass.depth;) {
    const int64_t left = least(pass.gemm.run_length - skipped, pass.depth - k);
    const int64_t length = divide_up(left, divide_up(left, pass.gemm.sparse_chunk));
    multiply_columns<Factors>(pass, {*run + skipped, length, k, pass.is_first && k == 0,
                                     pass.is_last && k + length == pass.depth});
    k += length;
    skipped += length;
    if (skipped == pass.gemm.run_length) {
      ++run;
      skipped = 0;
    }
  }
  if (pass.is_last) {
    run_program(pass.epilogue, pass.gemm.c, pass.gemm.c_stride, pass.rows,
                {pass.column, pass.column + pass.width});
  }
}

WHIMBREL_END_KERNELS
