// The one product behind MatMul, convolution, Winograd and attention.
//
// A is read where it lies, one broadcast at a time. B is packed as blocks of depth, each a row of
// panels, in the order of use. At batch 1 each weight is used only briefly and comes from memory,
// so while the tiles of a block of rows work through one panel, they prefetch whatever follows it:
// the next panel, or the next layer's first.

#include "backends/cpu/kernels/gemm_pass.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// With a block of depth, this many rows of A stay in L2 beside two panels.
constexpr int64_t most_block_rows = 240;
// And this many rows of a panel of C stay in L1.
constexpr int64_t short_block_rows = 24;

// Narrow panels leave registers for more rows. Past 8, the row pointers would not fit theirs.
constexpr int most_rows(int vectors) { return vectors == panel_vectors ? tile_rows : 8; }

// Skipping zeros was measured to take 0.13 + 1.17 * density of the dense time.
constexpr float most_sparse_density = 0.62F;

constexpr Epilogue no_epilogue{};

// The next address to prefetch, and how far that moves with each step of depth.
struct Ahead {
  uintptr_t address;
  int64_t step;
};

template <int rows, int vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const Pass& pass, int64_t row, Ahead& next) {
  const Block<rows, vectors> block{row * pass.gemm.c_stride + pass.column, pass.gemm.c_stride,
                                   pass.width - (vectors - 1) * lanes};
  V sums[rows][vectors];
  start_sums(pass, pass.is_first, block, sums);
  if (pass.is_first && pass.gemm.epilogue != nullptr) block.prefetch(pass.gemm.c);

  const float* a[rows];
  WHIMBREL_UNROLL
  for (int r = 0; r < rows; ++r) a[r] = pass.row_starts[row - pass.rows.begin + r];
  const float* b = pass.b;
  uintptr_t ahead = next.address;
  const int64_t ahead_step = next.step;
  const int64_t* run = pass.first_run;
  for (int64_t left = pass.depth, skipped = pass.skipped; left > 0; ++run, skipped = 0) {
    const int64_t length = least(pass.gemm.run_length - skipped, left);
    left -= length;
    for (int64_t k = *run + skipped, end = k + length; k != end; ++k) {
      // Narrow tiles have no loads to spare, and little to fetch.
      if (vectors > 1) prefetch(ahead);
      if (vectors >= least(panel_vectors, 3)) prefetch(ahead + 64);
      ahead += ahead_step;
      V weights[vectors];
      WHIMBREL_UNROLL
      for (int v = 0; v < vectors; ++v) weights[v] = load(b + v * lanes);
      b += vectors * lanes;
      WHIMBREL_UNROLL
      for (int r = 0; r < rows; ++r) {
        const V x = splat(a[r][k]);
        WHIMBREL_UNROLL
        for (int v = 0; v < vectors; ++v) sums[r][v] = hn::MulAdd(x, weights[v], sums[r][v]);
      }
    }
  }
  next.address = ahead;
  block.finish(sums, pass.epilogue, pass.gemm.c, pass.is_first, pass.is_last);
}

template <int vectors, int rows = most_rows(vectors)>
HWY_INLINE void multiply_rows(int64_t count, const Pass& pass, int64_t row, Ahead& ahead) {
  if (count == rows) return multiply_tile<rows, vectors>(pass, row, ahead);
  if constexpr (rows > 1) multiply_rows<vectors, rows - 1>(count, pass, row, ahead);
}

template <int vectors = panel_vectors>
HWY_INLINE void multiply_panel(const Pass& pass) {
  if constexpr (vectors > 1) {
    if (pass.width <= (vectors - 1) * lanes) return multiply_panel<vectors - 1>(pass);
  }
  const Interval rows = pass.rows;
  // Tiles of nearly equal height: a last one of a row or two would wait on its own sums.
  const auto count = static_cast<uint32_t>(rows.end - rows.begin);
  const auto tiles = static_cast<uint32_t>(divide_up(count, most_rows(vectors)));
  Ahead ahead{reinterpret_cast<uintptr_t>(pass.b + pass.depth * vectors * lanes),
              least((panel_width * sizeof(float) + tiles - 1) / tiles, 128)};
  int64_t row = rows.begin;
  int64_t finished = row;
  for (uint32_t tile = 0, height = count / tiles, taller = count % tiles; tile < tiles; ++tile) {
    const int64_t end = row + height + (tile < taller ? 1 : 0);
    multiply_rows<vectors>(end - row, pass, row, ahead);
    row = end;
    if (pass.is_last && (row == rows.end || row - finished >= short_block_rows)) {
      run_program(pass.epilogue, pass.gemm.c, pass.gemm.c_stride, {finished, row},
                  {pass.column, pass.column + pass.width});
      finished = row;
    }
  }
}

void find_row_starts(const Gemm& gemm, Interval rows, const float** starts) {
  constexpr int inner = Gemm::row_axes - 1;
  for (int64_t row = rows.begin; row < rows.end;) {
    int64_t offset = 0;
    int64_t position = row;
    int64_t left_in_line = gemm.row_extents[inner];
    for (int axis = inner; position != 0; --axis) {
      const bool is_top = position < gemm.row_extents[axis];
      const int64_t digit = is_top ? position : position % gemm.row_extents[axis];
      position = is_top ? 0 : position / gemm.row_extents[axis];
      offset += digit * gemm.row_strides[axis];
      if (axis == inner) left_in_line -= digit;
    }
    for (const int64_t end = row + least(left_in_line, rows.end - row); row < end; ++row) {
      *starts++ = gemm.a + offset;
      offset += gemm.row_strides[inner];
    }
  }
}

bool may_skip_zeros(const Gemm& gemm, Interval columns) {
  return gemm.sparse_chunk > 0 && gemm.run_length >= 32 &&
         columns.end - columns.begin >= least_sparse_width;
}

void multiply_block(const Gemm& gemm, Interval rows, Interval columns) {
  static constexpr int64_t no_offset = 0;
  const float* row_starts[most_block_rows];
  find_row_starts(gemm, rows, row_starts);
  const int64_t packed_columns = divide_up(gemm.columns, lanes) * lanes;
  const int64_t block = block_depth(gemm.depth);
  bool is_sparse = false;
  int64_t k = 0;
  do {  // once even for a depth of 0, which leaves the epilogue
    const int64_t depth = least(block, gemm.depth - k);
    const int64_t run = k == 0 ? 0 : k / gemm.run_length;
    Pass pass{.gemm = gemm,
              .epilogue = gemm.epilogue != nullptr ? *gemm.epilogue : no_epilogue,
              .row_starts = row_starts,
              .rows = rows,
              .first_run = gemm.run_offsets != nullptr ? gemm.run_offsets + run : &no_offset,
              .skipped = k - run * gemm.run_length,
              .depth = depth,
              .is_first = k == 0,
              .is_last = k + depth == gemm.depth};

    if (k == 0 && may_skip_zeros(gemm, columns)) is_sparse = density(pass) < most_sparse_density;
    for (int64_t column = columns.begin; column < columns.end; column += pass.width) {
      const bool skips_zeros = is_sparse && columns.end - column >= least_sparse_width;
      pass.b = gemm.b + k * packed_columns + column * depth;
      pass.column = gemm.first_column + column;
      pass.width = least(skips_zeros ? sparse_width : panel_width, columns.end - column);
      skips_zeros ? multiply_sparse(pass) : multiply_panel(pass);
    }
    k += depth;
  } while (k < gemm.depth);
}

// A small B stays in cache anyway. Then short blocks keep A in L1, and write C line by line.
int64_t block_rows(const Gemm& gemm, Interval columns) {
  constexpr int64_t small_b = 16 * 1024;
  return gemm.depth * (columns.end - columns.begin) <= small_b ? short_block_rows : most_block_rows;
}

}  // namespace

void gemm(const Gemm& gemm, Interval rows, Interval columns) {
  const int64_t most = block_rows(gemm, columns);
  while (rows.begin < rows.end) {
    // The last two blocks share what is left, so that neither is too short to pay for reading B.
    const int64_t left = rows.end - rows.begin;
    const int64_t count =
        left <= most ? left : least(most, divide_up(left, 2 * tile_rows) * tile_rows);
    multiply_block(gemm, {rows.begin, rows.begin + count}, columns);
    rows.begin += count;
  }
}

void pack(const float* b, int64_t stride, bool transposed, int64_t depth, int64_t columns,
          float* packed) {
  for (int64_t k = 0, block = block_depth(depth); k < depth; k += block) {
    const int64_t rows = least(block, depth - k);
    for (int64_t column = 0; column < columns; column += panel_width) {
      const int64_t width = least(panel_width, columns - column);
      const int64_t pitch = divide_up(width, lanes) * lanes;
      if (transposed) {
        for (int64_t r = 0; r < rows && width < pitch; ++r)
          store(zero(), packed + (r + 1) * pitch - lanes);
        transpose(b + column * stride + k, stride, width, rows, packed, pitch);
      } else {
        for (int64_t r = 0; r < rows; ++r) {
          for_each_vector(width, [&](int64_t i, int64_t count) HWY_ATTR {
            store(load(b + (k + r) * stride + column + i, count), packed + r * pitch + i);
          });
        }
      }
      packed += rows * pitch;
    }
  }
}

WHIMBREL_END_KERNELS
