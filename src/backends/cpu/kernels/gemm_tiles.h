#pragma once

// The one product behind MatMul, convolution, Winograd and attention, for floats and integers.
//
// A is read where it lies, one broadcast of 32 bits at a time: a float, or a few small integers.
// B is packed as panels, in the order of use. At batch 1 each weight is used only briefly and comes
// from memory, so while the tiles of a block of rows work through one panel, they prefetch whatever
// follows it: the next panel, or the next layer's first.
//
// An Arithmetic gives:
//     step                             the elements of A in 32 bits
//     broadcast_half(a)                optional: for the last element of an odd run
//     broadcast(a), load(b), multiply_add(a, b, sum)
//     tiles<rows, vectors>(pass, ...)  for each tile, starts sums, calls `accumulate`, and stores
//     has_program(pass)
//     finish_rows(pass, rows)          runs that program, while those rows are in L1

#include <type_traits>

#include "backends/cpu/kernels/entry_points.h"

WHIMBREL_BEGIN_KERNELS

/// This many rows of a panel of C stay in L1.
inline constexpr int64_t short_block_rows = 24;

/// Narrow panels leave registers for more rows. Past 8, the row pointers would not fit theirs.
constexpr int most_rows(int vectors) { return vectors == panel_vectors ? tile_rows : 8; }

/// One block of depth, for some rows and columns.
template <class Job>
struct PassOf {
  const Job& gemm;
  std::remove_pointer_t<decltype(Job::epilogue)>& epilogue;
  const decltype(Job::a)* row_starts;
  Interval rows;
  const int64_t* first_run;
  int64_t skipped;  // of that run, by earlier blocks
  int64_t depth;
  bool is_first;
  bool is_last;
  decltype(Job::b) b = nullptr;
  int64_t column = 0;  // in C
  int64_t width = 0;
};

/// The next address to prefetch, and how far that moves with each step of depth.
struct Ahead {
  uintptr_t address;
  int64_t step;
};

template <class Arithmetic, class Job, class Sum, int rows, int vectors>
HWY_INLINE void accumulate(const PassOf<Job>& pass, int64_t row, Ahead& next,
                           Sum (&sums)[rows][vectors]) {
  decltype(Job::a) a[rows];
  WHIMBREL_UNROLL
  for (int r = 0; r < rows; ++r) a[r] = pass.row_starts[row - pass.rows.begin + r];
  const auto* b = pass.b;
  uintptr_t ahead = next.address;
  const int64_t ahead_step = next.step;
  const int64_t* run = pass.first_run;
  const int64_t run_length = pass.gemm.run_length;
  for (int64_t left = pass.depth, skipped = pass.skipped; left > 0; ++run, skipped = 0) {
    const int64_t length = least(run_length - skipped, left);
    left -= length;
    const auto add_step = [&](int64_t k, const auto& broadcast) HWY_ATTR {
      // Narrow tiles have no loads to spare, and little to fetch. One row is all fetching anyway.
      if (rows > 1 && vectors > 1) prefetch(ahead);
      if (rows > 1 && vectors >= least(panel_vectors, 3)) prefetch(ahead + 64);
      ahead += ahead_step;
      Sum weights[vectors];
      WHIMBREL_UNROLL
      for (int v = 0; v < vectors; ++v) weights[v] = Arithmetic::load(b + v * lanes);
      b += vectors * lanes;
      WHIMBREL_UNROLL
      for (int r = 0; r < rows; ++r) {
        const Sum x = broadcast(a[r] + k);
        WHIMBREL_UNROLL
        for (int v = 0; v < vectors; ++v)
          sums[r][v] = Arithmetic::multiply_add(x, weights[v], sums[r][v]);
      }
    };
    constexpr bool has_half_steps = requires { Arithmetic::broadcast_half; };
    const int64_t half_step = has_half_steps ? length % 2 : 0;
    const int64_t end = *run + skipped + length - half_step;
    for (int64_t k = *run + skipped; k != end; k += Arithmetic::step)
      add_step(k, Arithmetic::broadcast);
    if constexpr (has_half_steps) {
      if (half_step != 0) add_step(end, Arithmetic::broadcast_half);
    }
  }
  next.address = ahead;
}

/// Narrow panels are too rare to be worth code for every height. Below their most, they have these.
inline constexpr int most_rows_left = 4;

template <class Arithmetic, int vectors, int rows = most_rows(vectors), class Job>
HWY_INLINE void multiply_rows(int64_t height, const PassOf<Job>& pass, Interval all, Ahead& ahead) {
  if (height == rows) return Arithmetic::template tiles<rows, vectors>(pass, all, ahead);
  constexpr int lower = vectors < panel_vectors ? least(rows - 1, most_rows_left) : rows - 1;
  if constexpr (rows > 1) multiply_rows<Arithmetic, vectors, lower>(height, pass, all, ahead);
}

template <class Arithmetic, int vectors = panel_vectors, class Job>
HWY_INLINE void multiply_panel(const PassOf<Job>& pass) {
  if constexpr (vectors > 1) {
    if (pass.width <= (vectors - 1) * lanes) return multiply_panel<Arithmetic, vectors - 1>(pass);
  }
  constexpr uint32_t most = most_rows(vectors);
  const Interval rows = pass.rows;
  const auto count = static_cast<uint32_t>(rows.end - rows.begin);
  const auto tiles = static_cast<uint32_t>(divide_up(count, most));
  Ahead ahead{reinterpret_cast<uintptr_t>(pass.b + pass.depth / Arithmetic::step * vectors * lanes),
              least((panel_width * sizeof(float) + tiles - 1) / tiles, 128)};
  // Tiles of nearly equal height: a last one of a row or two would wait on its own sums.
  const int64_t taller_end = rows.begin + int64_t{count % tiles} * (count / tiles + 1);
  const bool has_program = pass.is_last && Arithmetic::has_program(pass);
  for (int64_t row = rows.begin, end = 0; row < rows.end; row = end) {
    int64_t height = count / tiles + (row < taller_end ? 1 : 0);
    end = row < taller_end ? taller_end : rows.end;
    if constexpr (vectors < panel_vectors) {
      const int64_t left = rows.end - row;
      height = left >= most ? most : left > most_rows_left ? divide_up(left, 2) : left;
      end = left >= most ? rows.end - left % most : row + height;
    }
    if (has_program) end = least(end, row + height * (short_block_rows / most));
    multiply_rows<Arithmetic, vectors>(height, pass, {row, end}, ahead);
    if (has_program) Arithmetic::finish_rows(pass, {row, end});
  }
}

template <class Job>
HWY_INLINE void find_row_starts(const Job& gemm, Interval rows, decltype(Job::a)* starts) {
  constexpr int inner = Job::row_axes - 1;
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

/// Calls `body(rows)` for each block, where the part of B in use is `depth` by `width` words.
template <class Body>
HWY_INLINE void for_each_row_block(Interval rows, int64_t depth, int64_t width, int64_t short_rows,
                                   const Body& body) {
  // A small B stays in cache anyway. Then short blocks keep A in L1 from one panel to the next, and
  // write C line by line.
  constexpr int64_t small_b = 16 * 1024;
  const int64_t most =
      depth * width <= small_b && width > panel_width ? short_rows : most_block_rows;
  while (rows.begin < rows.end) {
    // The last two blocks share what is left, so that neither is too short to pay for reading B.
    const int64_t left = rows.end - rows.begin;
    const int64_t count =
        left <= most ? left : least(most, divide_up(left, 2 * tile_rows) * tile_rows);
    body(Interval{rows.begin, rows.begin + count});
    rows.begin += count;
  }
}

inline constexpr int64_t no_offset = 0;

WHIMBREL_END_KERNELS
