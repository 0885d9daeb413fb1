// The left factor of a pointwise convolution, computed on its way into the tile: by a formula, and
// perhaps a depthwise convolution before that.

INLINE uint4 computed_chunk(PARAMETERS, uint row, uint channel) {
  float totals[PER_CHUNK];
  EACH(i, PER_CHUNK) totals[i] = 0;
#ifdef filters_t
  const Window window = window_of(row);
  EACH(tap, TAPS.x * TAPS.y * TAPS.z) {
    const Spot spot = spot_in(window, coordinates(tap, TAPS) * DILATION);
    left_run samples;
    READ_RUN(samples, left, spot.is_inside ? spot.at + channel : 0);
    if (!spot.is_inside) samples.whole = 0;
    float factors[PER_CHUNK];
    LOAD(factors, PER_CHUNK, filters, tap * CHANNELS + channel);
    EACH(i, PER_CHUNK) totals[i] += left_decode(samples.each[i]) * factors[i];
  }
#endif
  return begin(ARGUMENTS, row, channel, totals).whole;
}
