// The tile product in plain OpenCL C.

#define TILE_ALIGNMENT 16

INLINE void fetch(local uint4* to, global const void* from, bool is_inside) {
  *to = is_inside ? *(global const uint4*)from : (uint4)0;
}
INLINE void end_fetches(void) {}
INLINE void await_fetches(void) {}
INLINE void hand_over(local uint4* right) {}

INLINE void unpack(total_t* values, uint4 bits) {
  const Chunk chunk = {bits};
  EACH(k, PER_CHUNK) values[k] = element_decode(chunk.each[k]);
}

INLINE void multiply(local const uint4* left, local const uint4* right, Sums sums) {
  for (uint round = 0; round < CHUNKS / SLICES; ++round) {
    const uint chunk = round * SLICES + own_slice();
    total_t a[ITEM_ROWS][PER_CHUNK];
    EACH(i, ITEM_ROWS) unpack(a[i], left[place_of(item_row(0), chunk) + 8 * i * CHUNKS]);
    EACH(j, ITEM_COLUMNS) {
      total_t b[PER_CHUNK];
      const uint line = team_column() + own_lane() % 4 * 2 + j % 2;
      unpack(b, right[place_of(line, chunk) + j / 2 * 8 * CHUNKS]);
      EACH(k, PER_CHUNK) EACH(i, ITEM_ROWS) sums[i][j] += a[i][k] * b[k];
    }
  }
}
