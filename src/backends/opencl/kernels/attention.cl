// Attention without its matrix of scores. A work-group takes a tile of queries through one block of
// keys after another, and scales down what it has summed whenever it meets a higher score. Blocks
// are square, so one tile product gives the scores and then applies them.

#define BLOCK TILE_COLUMNS
#define BLOCK_PASSES (BLOCK * CHUNKS / ITEMS)
#define SHARERS (4 * TEAMS_ACROSS)  // the items that hold one row's sums

INLINE Spot head_spot(uint start, uint k, uint extent) {
  const Spot spot = {start + k, extent == BLOCK || k < extent};
  return spot;
}

INLINE uint pass_position(uint pass) { return pass * ITEMS + ITEM; }

// Lines past the last one repeat it.
#define READ_LINE(chunk, x, start, line, last, part_of_line, extent)                               \
  READ_CHUNK(                                                                                      \
      chunk, x,                                                                                    \
      head_spot(start + min(line, last) * x##_pitch, (part_of_line) * PER_CHUNK + within, extent), \
      0)

INLINE void read_keys(PARAMETERS, Chunk* chunks, uint start, uint first) {
  EACH(pass, BLOCK_PASSES) {
    const uint at = pass_position(pass);
    READ_LINE(chunks[pass], keys, start, first + at / CHUNKS, key_count - 1, at % CHUNKS, DEPTH);
  }
}

INLINE void place_keys(local uint4* tile, const Chunk* chunks) {
  EACH(pass, BLOCK_PASSES) {
    const uint at = pass_position(pass);
    tile[place_of(line_of_column(at / CHUNKS), at % CHUNKS)] = chunks[pass].whole;
  }
}

// Values are turned on their side. An item has one chunk of neighbouring keys, and stores pieces.
#define PIECE LESSER(BLOCK_PASSES, PER_CHUNK)

typedef struct __attribute__((aligned(PIECE * sizeof(element_t)))) {
  element_t each[PIECE];
} Piece;

INLINE uint own_key(uint pass) { return ITEM / CHUNKS * BLOCK_PASSES + pass; }

INLINE void read_values(PARAMETERS, Chunk* chunks, uint start, uint first) {
  EACH(pass, BLOCK_PASSES) {
    READ_LINE(chunks[pass], values, start, first + own_key(pass), key_count - 1, ITEM % CHUNKS,
              COLUMNS);
  }
}

INLINE void place_values(local uint4* tile, const Chunk* chunks) {
  EACH(part, BLOCK_PASSES / PIECE) EACH(e, PER_CHUNK) {
    Piece piece;
    EACH(i, PIECE) piece.each[i] = chunks[part * PIECE + i].each[e];
    const uint key = own_key(part * PIECE);
    const uint line = line_of_column(ITEM % CHUNKS * PER_CHUNK + e);
    ((local Piece*)(tile + place_of(line, key / PER_CHUNK)))[key % PER_CHUNK / PIECE] = piece;
  }
}

#ifdef mask_t
// The lowest f16 stands for all finite numbers below it, which swallow any score.
INLINE float widened(mask_t stored) {
  return sizeof stored == 2 && mask_decode(stored) == -65504 ? -FLT_MAX : mask_decode(stored);
}
#endif

INLINE void share(local float* shared, const float* statistics) {
  const uint sharer = team_column() / TEAM_COLUMNS * 4 + own_lane() % 4;
  EACH(i, ITEM_ROWS) shared[item_row(i) * SHARERS + sharer] = statistics[i];
  BARRIER;
}

KERNEL void attention(PARAMETERS) {
  OPEN_OPERANDS;
  local uint4 query_tile[(2 * TILE_ROWS + BLOCK) * CHUNKS] __attribute__((aligned(TILE_ALIGNMENT)));
  local uint4* weight_tile = query_tile + TILE_ROWS * CHUNKS;
  local uint4* block = weight_tile + TILE_ROWS * CHUNKS;
  local float shared[TILE_ROWS * SHARERS];
  const uint head = GROUP / CEIL_DIV(rows, TILE_ROWS);
  const uint first_row = GROUP % CEIL_DIV(rows, TILE_ROWS) * TILE_ROWS;
  const uint first_key = keys_AT(head);
  const uint first_value = values_AT(head);

  // The next block waits in registers while this one is multiplied.
  Chunk next[BLOCK_PASSES];
  if (key_count > 0) read_keys(ARGUMENTS, next, first_key, 0);
  EACH(pass, TILE_ROWS * CHUNKS / ITEMS) {
    const uint at = pass_position(pass);
    Chunk chunk;
    READ_LINE(chunk, queries, queries_AT(head), first_row + at / CHUNKS, rows - 1, at % CHUNKS,
              DEPTH);
    query_tile[place_of(at / CHUNKS, at % CHUNKS)] = chunk.whole;
  }

  Sums sums;
  clear(sums);
  float peaks[ITEM_ROWS];
  float totals[ITEM_ROWS];
  EACH(i, ITEM_ROWS) {
    peaks[i] = -FLT_MAX;
    totals[i] = 0;
  }
  for (uint first = 0; first < key_count; first += BLOCK) {
    place_keys(block, next);
    hand_over(block);
    BARRIER;
    read_values(ARGUMENTS, next, first_value, first);
    Sums scores;
    clear(scores);
    multiply(query_tile, block, scores);

    float highest[ITEM_ROWS];
    EACH(i, ITEM_ROWS) {
      highest[i] = peaks[i];
      EACH(j, ITEM_COLUMNS) {
        const uint key = first + item_column(j);
        scores[i][j] *= SCALE;
#ifdef mask_t
        const uint row = head * rows + min(first_row + item_row(i), rows - 1);
        scores[i][j] += widened(mask[MASK_ROW_AT(row) + MASK_KEY_AT(min(key, key_count - 1))]);
#endif
        if (key >= key_count) scores[i][j] = -INFINITY;
        highest[i] = fmax(highest[i], scores[i][j]);
      }
    }
    share(shared, highest);

    EACH(i, ITEM_ROWS) {
      EACH(other, SHARERS) highest[i] = fmax(highest[i], shared[item_row(i) * SHARERS + other]);
      const float shrink = exp2((peaks[i] - highest[i]) * M_LOG2E_F);
      peaks[i] = highest[i];
      totals[i] *= shrink;
      EACH(run, ITEM_COLUMNS / RUN) {
        Chunk weights;
        EACH(e, RUN) {
          const float weight = exp2((scores[i][run * RUN + e] - peaks[i]) * M_LOG2E_F);
          weights.each[e] = element_encode(weight);
          totals[i] += weight;
          sums[i][run * RUN + e] *= shrink;
        }
        weight_tile[place_of(item_row(i), item_column(run * RUN) / RUN)] = weights.whole;
      }
    }
    place_values(block, next);
    hand_over(block);
    BARRIER;
    if (first + BLOCK < key_count) read_keys(ARGUMENTS, next, first_key, first + BLOCK);
    multiply(weight_tile, block, sums);
    BARRIER;
  }

  share(shared, totals);
  EACH(i, ITEM_ROWS) {
    float total = 0;
    EACH(other, SHARERS) total += shared[item_row(i) * SHARERS + other];
    const float factor = 1 / total;
    const bool is_zero = key_count == 0 || (ZEROES_NAN && !(total > 0));
    EACH(run, ITEM_COLUMNS / WIDTH) {
      const uint row = first_row + item_row(i);
      const uint column = item_column(run * WIDTH);
      float results[WIDTH];
      EACH(e, WIDTH) results[e] = is_zero ? 0 : sums[i][run * WIDTH + e] * factor;
      if (row < rows && column < COLUMNS) finish(ARGUMENTS, head * rows + row, column, results);
    }
  }
}
