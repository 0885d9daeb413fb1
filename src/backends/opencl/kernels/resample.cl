// Changes the middle axis of [outer, extent, inner] by a table, which names `taps` sources for each
// new position. With BLENDS they are weighted and summed. Otherwise there is one, or -1 for FILLER.

KERNEL void resample(PARAMETERS) {
  OPEN_OPERANDS;
  const uint position = (GROUP * ITEMS + ITEM) * WIDTH;
  if (position >= count) return;
  const uint line = position / inner;
  const uint first_tap = line % new_extent * taps;
  const uint start = line / new_extent * extent * inner + position % inner;

  value_t values[WIDTH];
#if BLENDS
  EACH(i, WIDTH) values[i] = 0;
  for (uint tap = first_tap; tap < first_tap + taps && sources[tap] >= 0; ++tap) {
    value_t samples[WIDTH];
    LOAD(samples, WIDTH, data, start + sources[tap] * inner);
    EACH(i, WIDTH) values[i] += weights[tap] * samples[i];
  }
#else
  EACH(i, WIDTH) values[i] = FILLER;
  if (sources[first_tap] >= 0) LOAD(values, WIDTH, data, start + sources[first_tap] * inner);
#endif
  finish(ARGUMENTS, 0, position, values);
}
