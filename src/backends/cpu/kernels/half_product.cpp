// A product in f32 whose weights are stored in 16 bits, and widened as they are loaded.

#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/storage.h"
#include "backends/cpu/kernels/tensor_entry_points.h"

WHIMBREL_BEGIN_KERNELS
namespace {

constexpr uintptr_t bytes_ahead = 16384;
constexpr hn::Rebind<uint16_t, Floats> halves;
constexpr hn::RebindToUnsigned<Floats> words;

template <bool is_bf16>
HWY_INLINE V widened(const uint16_t* from) {
  if (!is_bf16) return load_as_floats(reinterpret_cast<const hwy::float16_t*>(from));
  return hn::BitCast(floats, hn::ShiftLeft<16>(hn::PromoteTo(words, hn::LoadU(halves, from))));
}

template <bool is_bf16, int rows = tile_rows>
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const HalfProduct& job, const uint16_t* panel,
                                            const float* a, int64_t height, int64_t width,
                                            float* c) {
  if constexpr (rows > 1) {
    if (height < rows) return multiply_tile<is_bf16, rows - 1>(job, panel, a, height, width, c);
  }
  V sums[rows][panel_vectors];
  WHIMBREL_UNROLL
  for (int i = 0; i < rows * panel_vectors; ++i)
    sums[i / panel_vectors][i % panel_vectors] = zero();
  const int64_t depth = job.depth;
  for (int64_t k = 0; k < depth; ++k, panel += panel_width) {
    for (uintptr_t line = 0; line < panel_width * sizeof(uint16_t); line += 64)
      prefetch(reinterpret_cast<uintptr_t>(panel) + bytes_ahead + line);
    V weights[panel_vectors];
    WHIMBREL_UNROLL
    for (int v = 0; v < panel_vectors; ++v) weights[v] = widened<is_bf16>(panel + v * lanes);
    WHIMBREL_UNROLL
    for (int r = 0; r < rows; ++r) {
      const V x = splat(a[r * depth + k]);
      WHIMBREL_UNROLL
      for (int v = 0; v < panel_vectors; ++v) sums[r][v] = hn::MulAdd(x, weights[v], sums[r][v]);
    }
  }
  WHIMBREL_UNROLL
  for (int i = 0; i < rows * panel_vectors; ++i) {
    const int r = i / panel_vectors;
    const int v = i % panel_vectors;
    if (v * lanes < width)
      store(sums[r][v], c + r * job.columns + v * lanes, least(lanes, width - v * lanes));
  }
}

}  // namespace

void pack_halves(const HalfProduct& job, const float* weights, uint16_t* panels) {
  // Some rows at a time, so that both sides are passed in long runs.
  constexpr int64_t band = 32;
  for (int64_t top = 0; top < job.depth; top += band) {
    for (int64_t first = 0; first < job.columns; first += panel_width) {
      for (int64_t k = top; k < least(top + band, job.depth); ++k) {
        for (int64_t i = 0; i < panel_width; i += lanes) {
          const int64_t count = least(lanes, job.columns - first - i);
          const V x = count > 0 ? load(weights + k * job.columns + first + i, count) : zero();
          uint16_t* to = panels + first * job.depth + k * panel_width + i;
          if (job.is_bf16) {
            hn::StoreU(hn::TruncateTo(halves, hn::ShiftRight<16>(hn::BitCast(words, x))), halves,
                       to);
          } else {
            store_as(x, reinterpret_cast<hwy::float16_t*>(to));
          }
        }
      }
    }
  }
}

void multiply_halves(const HalfProduct& job, const float* a, Interval rows, Interval columns,
                     float* out) {
  const auto multiply = job.is_bf16 ? multiply_tile<true> : multiply_tile<false>;
  for_each_tile(rows, columns, tile_rows, job.depth, [&](int64_t row, int64_t column) HWY_ATTR {
    multiply(job, job.panels + column * job.depth, a + row * job.depth, rows.end - row,
             columns.end - column, out + row * job.columns + column);
  });
}

WHIMBREL_END_KERNELS
