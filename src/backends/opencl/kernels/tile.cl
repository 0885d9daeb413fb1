// The product of two tiles in local memory, as far as it is the same on every device.
//
// A tile is a stack of lines along the depth: rows of the left factor, or columns of the right. A
// line has CHUNKS chunks of 16 bytes. A team of 32 items multiplies TEAM_ROWS by TEAM_COLUMNS, and
// SLICES teams share the depth of each such block. Within a team, sums belong to items as tensor
// cores have it, but the right tile's lines are shuffled so that an item gets RUN columns in a row.
//
// The next files bring the rest:
//   fetch, end_fetches, await_fetches  copy chunks to local memory, perhaps in the background
//   hand_over                          comes between filling the tiles and the barrier
//   multiply                           adds the product of two tiles to an item's sums

#define PER_CHUNK (16 / sizeof(element_t))
#define TILE_DEPTH (CHUNKS * (uint)PER_CHUNK)
#define TEAMS_DOWN (TILE_ROWS / TEAM_ROWS)
#define TEAMS_ACROSS (TILE_COLUMNS / TEAM_COLUMNS)
#define ITEM_ROWS (TEAM_ROWS / 8)
#define ITEM_COLUMNS (TEAM_COLUMNS / 4)
#define LINES_PER_PASS (ITEMS / CHUNKS)

typedef union {
  uint4 whole;
  element_t each[PER_CHUNK];
} Chunk;

typedef total_t Sums[ITEM_ROWS][ITEM_COLUMNS];

INLINE uint own_lane(void) { return ITEM % 32; }
INLINE uint own_team(void) { return ITEM / 32; }
INLINE uint own_slice(void) { return own_team() / (TEAMS_DOWN * TEAMS_ACROSS) % SLICES; }
INLINE uint team_row(void) { return own_team() / TEAMS_ACROSS % TEAMS_DOWN * TEAM_ROWS; }
INLINE uint team_column(void) { return own_team() % TEAMS_ACROSS * TEAM_COLUMNS; }

// Where in the tile an item's sums[i][j] lies.
INLINE uint item_row(uint i) { return team_row() + own_lane() / 4 + 8 * i; }
INLINE uint item_column(uint j) {
  return team_column() + own_lane() % 4 * RUN + j / RUN * 4 * RUN + j % RUN;
}

// The row or column of which an item fetches a chunk.
INLINE uint loaded_line(uint pass) { return ITEM / CHUNKS + pass * LINES_PER_PASS; }

INLINE uint line_of_column(uint column) {
  return column / (4 * RUN) * (4 * RUN) + column % RUN / 2 * 8 + column / RUN % 4 * 2 + column % 2;
}

// Chunks change places within a line, so that those of eight lines lie in different banks. Eight
// lines further on, the order is the same.
INLINE uint place_of(uint line, uint chunk) {
  return line * CHUNKS + (chunk ^ (line % 8 / CEIL_DIV(8, CHUNKS)));
}

INLINE void clear(Sums sums) { EACH(i, ITEM_ROWS) EACH(j, ITEM_COLUMNS) sums[i][j] = 0; }

// Fills a chunk from the operand x, less `zero`. `spot` may use `within`, an element's number.
#define READ_CHUNK(chunk, x, spot, zero)                                                    \
  EACH(piece, PER_CHUNK / x##_WIDTH) {                                                      \
    const uint within = piece * x##_WIDTH;                                                  \
    const Spot from = spot;                                                                 \
    x##_run run;                                                                            \
    READ_RUN(run, x, from.is_inside ? from.at : 0);                                         \
    if (!from.is_inside) run.whole = 0;                                                     \
    EACH(e, x##_WIDTH)(chunk).each[within + e] = run.each[e] - (from.is_inside ? zero : 0); \
  }
