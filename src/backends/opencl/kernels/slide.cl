// Depthwise convolution and pooling. An item computes WIDTH channels of STRIP outputs in a row. Its
// loads are unconditional, so that the compiler merges those that the outputs share.

#define STRIPS CEIL_DIV(OUTPUT.z, STRIP)

#if UNROLLS_TAPS
#define EACH_TAP EACH
#else
#define EACH_TAP(i, count) for (uint i = 0; i < (count); ++i)
#endif

#ifdef data_zero_t
#define DATA_ZERO data_zero[0]
#else
#define DATA_ZERO 0
#endif
#ifdef weights_zero_t
#define WEIGHT_ZERO(channel) weights_zero[WEIGHT_ZERO_AT(channel)]
#else
#define WEIGHT_ZERO(channel) 0
#endif

KERNEL void slide(PARAMETERS) {
  OPEN_OPERANDS;
  const uint item = GROUP * ITEMS + ITEM;
  if (item >= count) return;
  const uint channel = item % (CHANNELS / WIDTH) * WIDTH;
  const uint strip = item / (CHANNELS / WIDTH);
  // The last strip of a row ends with it, and writes some outputs for a second time.
  const uint first =
      strip / STRIPS * OUTPUT.z + min(strip % STRIPS * STRIP, (uint)OUTPUT.z - STRIP);
  Window window = window_of(first);
  window.start += channel / MULTIPLIER * CHANNEL_PITCH;

  total_t totals[STRIP][WIDTH];
  total_t excess[STRIP][WIDTH];
  uint divisors[STRIP];
  EACH(s, STRIP) {
    divisors[s] = 0;
    EACH(i, WIDTH) totals[s][i] = IDENTITY;
    EACH(i, WIDTH) excess[s][i] = 0;
  }
  EACH_TAP(line, TAPS.x * TAPS.y) EACH_TAP(across, TAPS.z) {
    const int3 tap = (int3)(line / TAPS.y, line % TAPS.y, across);
#ifdef weights_t
    total_t factors[WIDTH];
    LOAD(factors, WIDTH, weights, (line * TAPS.z + across) * TAP_PITCH + channel * FILTER_PITCH);
    EACH(i, WIDTH) factors[i] -= WEIGHT_ZERO(channel + i);
#endif
    EACH(s, STRIP) {
      const int3 reach = tap * DILATION + (int3)(0, 0, s * STRIDE.z);
      const Spot spot = spot_in(window, reach);
      total_t samples[WIDTH];
      LOAD(samples, WIDTH, data, spot.is_inside ? spot.at : 0);
      EACH(i, WIDTH) {
        const total_t sample = spot.is_inside ? samples[i] - DATA_ZERO : IDENTITY;
#ifdef weights_t
        totals[s][i] += sample * factors[i];
#elif IS_MEAN
        // Kahan's sum, while it is finite: over a large window of like terms a plain one drifts.
        const total_t term = sample - excess[s][i];
        const total_t sum = totals[s][i] + term;
        excess[s][i] = sum - sum == 0 ? sum - totals[s][i] - term : 0;
        totals[s][i] = sum;
#else
        totals[s][i] = MAXIMUM(totals[s][i], sample);
#endif
      }
#if IS_MEAN
      divisors[s] +=
          COUNTS_PADDING ? is_below(window.origin + reach + PAD, PADDED) : spot.is_inside;
#endif
    }
  }

  EACH(s, STRIP) {
    value_t values[WIDTH];
    EACH(i, WIDTH) values[i] = IS_MEAN ? totals[s][i] / divisors[s] : totals[s][i];
    finish(ARGUMENTS, first + s, channel, values);
  }
}
