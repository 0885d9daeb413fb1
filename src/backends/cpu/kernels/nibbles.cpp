// Products with weights of 4 bits. A weight is masked out of its word and converted where it lies,
// which leaves it too large by a power of 16. The other side is divided by that beforehand.

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/tensor_entry_points.h"

WHIMBREL_BEGIN_KERNELS
namespace {

constexpr int per_word = NibbleProduct::per_word;
constexpr int header = NibbleProduct::block_header;
// Beside the sums, registers hold a row of weights, a mask and one number of the other side.
constexpr int most_rows = registers == 32 ? 6 : 5;
constexpr uintptr_t bytes_ahead = 4096;

template <int rows>
using Sums = V[rows][panel_vectors];

template <int rows, class Body>
HWY_INLINE void for_each_sum(const Body& body) {
  WHIMBREL_UNROLL
  for (int r = 0; r < rows; ++r) {
    WHIMBREL_UNROLL
    for (int v = 0; v < panel_vectors; ++v) body(r, v);
  }
}

template <int rows>
HWY_INLINE void add_nibble(const float* words, int32_t mask, const float* x, int64_t x_stride,
                           Sums<rows>& sums) {
  const hn::RebindToSigned<Floats> ints;
  V weights[panel_vectors];
  WHIMBREL_UNROLL
  for (int v = 0; v < panel_vectors; ++v) {
    weights[v] =
        hn::ConvertTo(floats, hn::BitCast(ints, load(words + v * lanes)) & hn::Set(ints, mask));
  }
  for_each_sum<rows>([&](int r, int v) HWY_ATTR {
    sums[r][v] = hn::MulAdd(splat(x[r * x_stride]), weights[v], sums[r][v]);
  });
}

constexpr int32_t masks[per_word] = {15,       15 << 4,  15 << 8,  15 << 12,
                                     15 << 16, 15 << 20, 15 << 24, -(1 << 28)};

// `words` and `x` are at the start of a block's own numbers.
template <int rows>
HWY_INLINE void add_block(const float* words, int64_t block, const float* x, int64_t x_stride,
                          Sums<rows>& sums) {
  // A single row takes turns between two sums, or it would wait for each.
  Sums<1> odd;
  for (V& sum : odd[0]) sum = zero();
  for (const float* end = x + block; x < end; x += per_word, words += panel_width) {
    for (uintptr_t line = 0; line < panel_width * sizeof(float); line += 64)
      prefetch(reinterpret_cast<uintptr_t>(words) + bytes_ahead + line);
    if constexpr (rows == 1) {
      WHIMBREL_UNROLL
      for (int i = 0; i < per_word; ++i) add_nibble(words, masks[i], x + i, 0, i % 2 ? odd : sums);
    } else {
#pragma GCC unroll 1
      for (int i = 0; i < per_word; ++i) {
        make_opaque(words);
        add_nibble(words, masks[i], x + i, x_stride, sums);
      }
    }
  }
  if constexpr (rows == 1) for_each_sum<1>([&](int, int v) HWY_ATTR { sums[0][v] += odd[0][v]; });
}

template <int rows>
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const NibbleProduct& job, const float* panel,
                                            const float* x, int64_t x_stride, int64_t height,
                                            int64_t width, float* out) {
  if constexpr (rows > 1) {
    if (height < rows) return multiply_tile<rows - 1>(job, panel, x, x_stride, height, width, out);
  }
  alignas(64) float totals[rows][panel_width] = {};
  for (const float* end = x + x_stride; x < end; x += header + job.block) {
    const float* scales = panel;
    const float* words = scales + (job.has_zero_points ? 2 : 1) * panel_width;
    Sums<rows> sums;
    for_each_sum<rows>([&](int r, int v) HWY_ATTR {
      const V zero_points =
          job.has_zero_points ? load(scales + panel_width + v * lanes) : splat(job.zero_point);
      sums[r][v] = hn::NegMulAdd(zero_points, splat(x[r * x_stride]), splat(x[r * x_stride + 1]));
    });
    add_block(words, job.block, x + header, x_stride, sums);
    for_each_sum<rows>([&](int r, int v) HWY_ATTR {
      float* total = totals[r] + v * lanes;
      store(hn::MulAdd(sums[r][v], load(scales + v * lanes), load(total)), total);
    });
    panel = words + job.block / per_word * panel_width;
  }
  for (int r = 0; r < rows; ++r)
    std::memcpy(out + r * job.columns, totals[r], width * sizeof(float));
}

}  // namespace

// A block's header is its sum, which the zero point multiplies, and what the signed numbers miss.
void prepare_for_nibbles(const NibbleProduct& job, const float* row, float* prepared) {
  constexpr float shrink[per_word] = {1,        0x1p-4F,  0x1p-8F,  0x1p-12F,
                                      0x1p-16F, 0x1p-20F, 0x1p-24F, 0x1p-28F};
  for (int64_t first = 0; first < job.depth; first += job.block, prepared += header + job.block) {
    float sums[per_word] = {};
    for (int64_t at = 0; at < job.block; at += per_word) {
      float x[per_word] = {};
      if (const int64_t left = job.depth - first - at; left >= per_word) {
        std::memcpy(x, row + first + at, sizeof x);
      } else if (left > 0) {
        std::memcpy(x, row + first + at, left * sizeof(float));
      }
      for (int i = 0; i < per_word; ++i) sums[i] += x[i];
      for (int i = 0; i < per_word; ++i) prepared[header + at + i] = x[i] * shrink[i];
    }
    prepared[0] = 0;
    for (const float sum : sums) prepared[0] += sum;
    prepared[1] = NibbleProduct::sign_offset * sums[per_word - 1];
  }
}

void multiply_nibbles(const NibbleProduct& job, const float* prepared, Interval rows,
                      Interval columns, float* out) {
  const int64_t blocks = divide_up(job.depth, job.block);
  const int64_t x_stride = blocks * (header + job.block);
  const int64_t column_floats = blocks * ((job.has_zero_points ? 2 : 1) + job.block / per_word);
  for_each_tile(rows, columns, most_rows, x_stride, [&](int64_t row, int64_t column) HWY_ATTR {
    multiply_tile<most_rows>(job, job.panels + column * column_floats, prepared + row * x_stride,
                             x_stride, rows.end - row, least(panel_width, columns.end - column),
                             out + row * job.columns + column);
  });
}

WHIMBREL_END_KERNELS
