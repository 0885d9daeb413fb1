// Matrix products, and convolutions as such: a row of the left factor is a window of the data,
// whose depth runs over the taps and then the channels. STAGES pairs of tiles are on their way at
// once.
//
// A tile that hangs over the edge repeats the last row or run of columns. Its items then store the
// same bits twice, and in return no load or store of the epilogue waits behind a branch.

#define STEPS CEIL_DIV(DEPTH, TILE_DEPTH)
#define STAGE_CHUNKS ((TILE_ROWS + TILE_COLUMNS) * CHUNKS)
#define LINES_PER_PASS (ITEMS / CHUNKS)
#define LEFT_PASSES CEIL_DIV(TILE_ROWS, LINES_PER_PASS)
#define RIGHT_PASSES CEIL_DIV(TILE_COLUMNS, LINES_PER_PASS)

// Which part of the result a work-group computes.
typedef struct {
  uint batch;
  uint first_row;
  uint first_column;
} Part;

INLINE uint loaded_line(uint pass) { return ITEM / CHUNKS + pass * LINES_PER_PASS; }

INLINE uint real_column(uint column) {
  return COLUMNS % TILE_COLUMNS == 0 || column < COLUMNS ? column
                                                         : COLUMNS - WIDTH + column % WIDTH;
}

INLINE bool is_in_depth(uint k) { return DEPTH % TILE_DEPTH == 0 || k < DEPTH; }

INLINE Spot left_spot(Window window, uint k) {
  const Spot tap = spot_in(window, coordinates(k / CHANNELS, TAPS) * DILATION);
  const Spot spot = {tap.at + k % CHANNELS * CHANNEL_PITCH, tap.is_inside & is_in_depth(k)};
  return spot;
}

INLINE Spot right_spot(PARAMETERS, uint start, uint k) {
  const Spot spot = {start + RIGHT_DEPTH_AT(k), is_in_depth(k)};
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
    const uint row = min(part.first_row + line, rows - 1);
    Window window = window_of(row);
    window.start += LEFT_BATCH_AT(part.batch);
    FILL(stage + place_of(line, chunk), left, left_spot(window, k + within),
         LEFT_ZERO(part.batch * rows + row));
  }
  EACH(pass, RIGHT_PASSES) {
    const uint line = loaded_line(pass);
    if (TILE_COLUMNS % LINES_PER_PASS != 0 && line >= TILE_COLUMNS) continue;
    const uint column = real_column(part.first_column + line);
    const uint start = RIGHT_BATCH_AT(part.batch) + column * COLUMN_PITCH;
    FILL(stage + place_of(TILE_ROWS + line_of_column(line), chunk), right,
         right_spot(ARGUMENTS, start, k + within), RIGHT_ZERO(part.batch * COLUMNS + column));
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
  local uint4 stages[LOCAL_CHUNKS] __attribute__((aligned(128)));
  const uint band = GROUP / CEIL_DIV(COLUMNS, TILE_COLUMNS);
  const uint first_column = GROUP % CEIL_DIV(COLUMNS, TILE_COLUMNS) * TILE_COLUMNS;
  const uint batch = IS_BATCHED ? band / CEIL_DIV(rows, TILE_ROWS) : 0;
  const uint first_row = (band - batch * CEIL_DIV(rows, TILE_ROWS)) * TILE_ROWS;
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
    const uint row = min(first_row + item_row(i), rows - 1);
    const uint column = real_column(first_column + item_column(run * WIDTH));
    value_t values[WIDTH];
    EACH(e, WIDTH) values[e] = sums[i][run * WIDTH + e];
    finish(ARGUMENTS, IS_GROUPED ? row : batch * rows + row,
           IS_GROUPED ? batch * COLUMNS + column : column, values);
  }
}
