// A work-group takes LINES lines, and LANES items share each. Neighbouring items go along a line,
// or ACROSS the lines if that is how the elements lie in memory.

#define LINES (ITEMS / LANES)
#define LANE_PITCH (ACROSS ? LINES : 1)

INLINE uint own_lane(void) { return ITEM / LANE_PITCH % LANES; }
INLINE uint own_line(void) { return GROUP * LINES + ITEM / (ACROSS ? 1 : LANES) % LINES; }

// Combines `count` values with those of the line's other lanes, eight at a time. Every lane gets
// the same bits. `shared` has room for count * ITEMS values.
#define JOIN_LANES(values, count, shared, combine)                                                 \
  UNROLL for (uint span = 1; span < LANES; span *= 8) {                                            \
    const uint radix = LESSER(8, LANES / span);                                                    \
    const uint first = ITEM - own_lane() / span % radix * span * LANE_PITCH;                       \
    EACH(e, count) shared[e * ITEMS + ITEM] = (values)[e];                                         \
    BARRIER;                                                                                       \
    EACH(e, count) {                                                                               \
      (values)[e] = shared[e * ITEMS + first];                                                     \
      UNROLL for (uint other = 1; other < radix; ++other) {                                        \
        (values)[e] = combine((values)[e], shared[e * ITEMS + first + other * span * LANE_PITCH]); \
      }                                                                                            \
    }                                                                                              \
    BARRIER;                                                                                       \
  }
