// Softmax and layer normalisation: two statistics of a line, and then the line itself. Each pass
// reads the line again, from the cache.

// A lane takes ROUNDS runs of the line. The body sees each element as x.
#define FOR_RUNS(body)                                                \
  _Pragma("unroll 4") for (uint round = 0; round < ROUNDS; ++round) { \
    const uint column = (round * LANES + own_lane()) * WIDTH;         \
    if (column < length) {                                            \
      value_t x[WIDTH];                                               \
      LOAD(x, WIDTH, data, start + STEP_AT(column));                  \
      body;                                                           \
    }                                                                 \
  }

KERNEL void normalize_lines(PARAMETERS) {
  OPEN_OPERANDS;
  local value_t shared[ITEMS];
  const uint start = LINE_AT(min(own_line(), lines - 1));
  value_t total = 0;

#if IS_SOFTMAX
#define CENTRED(x) exp((x) - centre)
  value_t centre = -INFINITY;
  FOR_RUNS(EACH(i, WIDTH) centre = fmax(centre, x[i]));
  JOIN_LANES(&centre, 1, shared, fmax);
  FOR_RUNS(EACH(i, WIDTH) total += CENTRED(x[i]));
  JOIN_LANES(&total, 1, shared, SUM);
  const value_t factor = 1 / total;
#else
  // Sums of distances from the first element lose nothing to a large mean.
#define CENTRED(x) ((x) - origin - centre)
  const value_t origin = data_decode(data[start]);
  value_t centre = 0;
  FOR_RUNS(EACH(i, WIDTH) centre += x[i] - origin);
  JOIN_LANES(&centre, 1, shared, SUM);
  centre /= length;
  FOR_RUNS(EACH(i, WIDTH) total += CENTRED(x[i]) * CENTRED(x[i]));
  JOIN_LANES(&total, 1, shared, SUM);
  const value_t factor = rsqrt(total / length + EPSILON);
#endif

  if (own_line() >= lines) return;
  FOR_RUNS({
    EACH(i, WIDTH) x[i] = CENTRED(x[i]) * factor;
    finish(ARGUMENTS, own_line(), column, x);
  });
}
