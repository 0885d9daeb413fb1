// Matrix products, and convolutions as such: a row of the left factor is a window of the data,
// whose depth runs over the taps and then the channels. STAGES pairs of tiles are on their way at
// once.
//
// The last tile ends with the result, and overlaps the one before it. Items then store the same
// bits twice, and in return no load or store of the epilogue waits behind a branch. Only a tile
// that is larger than the whole result has to leave lines out.

#define STEPS CEIL_DIV(DEPTH, TILE_DEPTH)
#define LEFT_PASSES CEIL_DIV(TILE_ROWS, LINES_PER_PASS)
#define RIGHT_PASSES CEIL_DIV(TILE_COLUMNS, LINES_PER_PASS)

// Which part of the result a work-group computes.
typedef struct {
  uint batch;
  uint first_row;
  uint first_column;
} Part;

INLINE uint tile_start(uint number, uint size, uint extent) {
  return min(number * size, max(extent, size) - size);
}

INLINE bool has_row(PARAMETERS, uint row) { return !HAS_FEW_ROWS || row < rows; }
INLINE bool has_column(uint column) { return COLUMNS >= TILE_COLUMNS || column < COLUMNS; }

INLINE bool is_in_depth(uint k) { return DEPTH % TILE_DEPTH == 0 || k < DEPTH; }

INLINE Spot left_spot(Window window, uint k, bool exists) {
  const Spot tap = spot_in(window, coordinates(k / CHANNELS, TAPS) * DILATION);
  const Spot spot = {tap.at + k % CHANNELS * CHANNEL_PITCH,
                     exists & tap.is_inside & is_in_depth(k)};
  return spot;
}

INLINE Spot right_spot(PARAMETERS, uint start, uint k, bool exists) {
  const Spot spot = {start + RIGHT_DEPTH_AT(k), exists & is_in_depth(k)};
  return spot;
}

// Chunks that need neither gathering nor conversion go straight to local memory.
#define FILL(target, x, spot, zero)                                   \
  if (x##_WIDTH == PER_CHUNK && sizeof(x##_t) == sizeof(element_t)) { \
    const uint within = 0;                                            \
    fetch(target, x + spot.at, spot.is_inside);                       \
  } else {                                                            \
    Chunk filled;                                                     \
    READ_CHUNK(filled, x, spot, zero);                                \
    *(target) = filled.whole;                                         \
  }

// All that does not depend on the step is left to the compiler to move out of the loop.
INLINE void load_stage(PARAMETERS, Part part, local uint4* stage, uint step) {
  const uint chunk = ITEM % CHUNKS;
  const uint k = step * TILE_DEPTH + chunk * PER_CHUNK;
  EACH(pass, LEFT_PASSES) {
    const uint line = loaded_line(pass);
    if (TILE_ROWS % LINES_PER_PASS != 0 && line >= TILE_ROWS) continue;
    const uint row = part.first_row + line;
#ifdef begun_t
    const uint4 computed = computed_chunk(ARGUMENTS, min(row, rows - 1), is_in_depth(k) ? k : 0);
    stage[place_of(line, chunk)] = is_in_depth(k) ? computed : (uint4)0;
#else
    Window window = window_of(row);
    window.start += LEFT_BATCH_AT(part.batch);
    FILL(stage + place_of(line, chunk), left,
         left_spot(window, k + within, has_row(ARGUMENTS, row)),
         LEFT_ZERO(part.batch * rows + row));
#endif
  }
  EACH(pass, RIGHT_PASSES) {
    const uint line = loaded_line(pass);
    if (TILE_COLUMNS % LINES_PER_PASS != 0 && line >= TILE_COLUMNS) continue;
    const uint column = part.first_column + line;
    const uint start = RIGHT_BATCH_AT(part.batch) + column * COLUMN_PITCH;
    FILL(stage + place_of(TILE_ROWS + line_of_column(line), chunk), right,
         right_spot(ARGUMENTS, start, k + within, has_column(column)),
         RIGHT_ZERO(part.batch * COLUMNS + column));
  }
}

// Leaves the whole sums with the first slice.
INLINE void join_slices(local total_t* shared, Sums sums) {
  const uint slice_items = ITEMS / SLICES;
  shared += ITEM % slice_items;
#define PARTIAL(slice, i, j) shared[(((slice) * ITEM_ROWS + i) * ITEM_COLUMNS + j) * slice_items]
  BARRIER;
  if (own_slice() != 0) {
    EACH(i, ITEM_ROWS) EACH(j, ITEM_COLUMNS) PARTIAL(own_slice() - 1, i, j) = sums[i][j];
  }
  BARRIER;
  if (own_slice() != 0) return;
  EACH(slice, SLICES - 1) {
    EACH(i, ITEM_ROWS) EACH(j, ITEM_COLUMNS) sums[i][j] += PARTIAL(slice, i, j);
  }
}

KERNEL void product(PARAMETERS) {
  OPEN_OPERANDS;
  local uint4 stages[LOCAL_CHUNKS] __attribute__((aligned(TILE_ALIGNMENT)));
  const uint band = GROUP / CEIL_DIV(COLUMNS, TILE_COLUMNS);
  const uint first_column =
      tile_start(GROUP % CEIL_DIV(COLUMNS, TILE_COLUMNS), TILE_COLUMNS, COLUMNS);
  const uint batch = IS_BATCHED ? band / CEIL_DIV(rows, TILE_ROWS) : 0;
  const uint first_row = tile_start(band - batch * CEIL_DIV(rows, TILE_ROWS), TILE_ROWS, rows);
  const Part part = {batch, first_row, first_column};

#pragma unroll 1
  for (uint step = 0; step < STAGES - 1; ++step) {
    if (step < STEPS) load_stage(ARGUMENTS, part, stages + step * STAGE_CHUNKS, step);
    end_fetches();
  }

  Sums sums;
  clear(sums);
  uint ready = 0;
  uint spare = (STAGES - 1) * STAGE_CHUNKS;
#pragma unroll 1
  for (uint step = 0; step < STEPS; ++step) {
    await_fetches();
    hand_over(stages + ready + TILE_ROWS * CHUNKS);
    BARRIER;
    if (step + STAGES - 1 < STEPS) load_stage(ARGUMENTS, part, stages + spare, step + STAGES - 1);
    end_fetches();
    multiply(stages + ready, stages + ready + TILE_ROWS * CHUNKS, sums);
    spare = ready;
    ready = ready == (STAGES - 1) * STAGE_CHUNKS ? 0 : ready + STAGE_CHUNKS;
  }
#if SLICES > 1
  join_slices((local total_t*)stages, sums);
  if (own_slice() != 0) return;
#endif

  EACH(i, ITEM_ROWS) EACH(run, ITEM_COLUMNS / WIDTH) {
    const uint row = first_row + item_row(i);
    const uint column = first_column + item_column(run * WIDTH);
    if (!has_row(ARGUMENTS, row) || !has_column(column)) continue;
    value_t values[WIDTH];
    EACH(e, WIDTH) values[e] = sums[i][run * WIDTH + e];
    finish(ARGUMENTS, IS_GROUPED ? row : batch * rows + row,
           IS_GROUPED ? batch * COLUMNS + column : column, values);
  }
}
