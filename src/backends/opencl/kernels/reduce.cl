// Each line of `length` elements becomes one value: by COMBINE, and then perhaps their mean, or the
// place of the first or last element that equals it. An item takes WIDTH neighbouring lines.

KERNEL void reduce(PARAMETERS) {
  OPEN_OPERANDS;
  const uint position = own_line() * WIDTH;
  const uint start = LINE_AT(min(position, count - WIDTH));

  total_t totals[WIDTH];
  EACH(i, WIDTH) totals[i] = IDENTITY;
#pragma unroll 4
  for (uint step = own_lane(); step < length; step += LANES) {
    total_t elements[WIDTH];
    LOAD(elements, WIDTH, data, start + STEP_AT(step));
    EACH(i, WIDTH) totals[i] = COMBINE(totals[i], elements[i]);
  }
  local total_t shared[WIDTH * ITEMS];
  JOIN_LANES(totals, WIDTH, shared, COMBINE);

  value_t values[WIDTH];
#ifdef CHOOSE_PLACE
  int places[WIDTH];
  EACH(i, WIDTH) places[i] = NO_PLACE;
  for (uint step = own_lane(); step < length; step += LANES) {
    total_t elements[WIDTH];
    LOAD(elements, WIDTH, data, start + STEP_AT(step));
    EACH(i, WIDTH) {
      const bool is_extreme = elements[i] == totals[i] || elements[i] != elements[i];
      if (is_extreme) places[i] = CHOOSE_PLACE(places[i], (int)step);
    }
  }
  local int shared_places[WIDTH * ITEMS];
  JOIN_LANES(places, WIDTH, shared_places, CHOOSE_PLACE);
  EACH(i, WIDTH) values[i] = places[i];
#else
  EACH(i, WIDTH) values[i] = CONCLUDE(totals[i]);
#endif
  if (own_lane() == 0 && position < count) finish(ARGUMENTS, 0, position, values);
}
