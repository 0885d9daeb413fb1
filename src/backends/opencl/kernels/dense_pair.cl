// Two small dense layers, as in a squeeze and excitation. A work-group computes all UNITS of the
// first for one row, and then each item a column of the second.

KERNEL void dense_pair(PARAMETERS) {
  OPEN_OPERANDS;
  local float shared[ITEMS];
  local float hidden[LINES];
  const uint row = GROUP / CEIL_DIV(COLUMNS, ITEMS);
  const uint unit = min(ITEM / LANES, UNITS - 1U);

  float total = 0;
#pragma unroll 8
  for (uint round = 0; round < CEIL_DIV(DEPTH, LANES * data_WIDTH); ++round) {
    const uint k = (round * LANES + own_lane()) * data_WIDTH;
    float x[data_WIDTH];
    float factors[data_WIDTH];
    LOAD(x, data_WIDTH, data, row * DEPTH + (k < DEPTH ? k : 0));
    LOAD(factors, data_WIDTH, first, unit * FIRST_PITCH + (k < DEPTH ? k : 0));
    EACH(i, data_WIDTH) total += k < DEPTH ? x[i] * factors[i] : 0;
  }
  JOIN_LANES(&total, 1, shared, SUM);
  const float activation = second_decode(begin(ARGUMENTS, row, unit, &total).each[0]);
  if (own_lane() == 0) hidden[ITEM / LANES] = activation;
  BARRIER;

  const uint column = GROUP % CEIL_DIV(COLUMNS, ITEMS) * ITEMS + ITEM;
  if (column >= COLUMNS) return;
  value_t sum = 0;
  EACH(run, CEIL_DIV(UNITS, second_WIDTH)) {
    float factors[second_WIDTH];
    LOAD(factors, second_WIDTH, second, column * SECOND_PITCH + run * second_WIDTH);
    EACH(i, second_WIDTH) {
      if (run * second_WIDTH + i < UNITS) sum += hidden[run * second_WIDTH + i] * factors[i];
    }
  }
  finish(ARGUMENTS, row, column, &sum);
}
