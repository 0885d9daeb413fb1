// A rotation or a change of perspective, in the integers of vision::Warp. An item makes one level.

#define ONE (1 << FRACTION_BITS)

INLINE bool is_in_picture(PARAMETERS, long2 at) {
  return at.x >= 0 && at.x < data_width && at.y >= 0 && at.y < data_height;
}

// Outside the picture it is the fill, or else the nearest level inside.
INLINE long level_at(PARAMETERS, long2 at, uint channel, bool fills) {
  if (fills && !is_in_picture(ARGUMENTS, at)) return (uchar)(fill >> 8 * channel);
  at = clamp(at, (long2)0, (long2)(data_width - 1, data_height - 1));
  return data[(at.y * data_width + at.x) * channels + channel];
}

INLINE long between(long a, long b, long position) {
  return a * ONE + (b - a) * (position & (ONE - 1));
}

KERNEL void warp_picture(PARAMETERS) {
  OPEN_OPERANDS;
  const uint position = GROUP * ITEMS + ITEM;
  if (position >= count) return;
  const uint channel = position % channels;
  const uint row = position / channels / width;
  const uint column = position / channels % width;

  long sums[3];
  EACH(i, 3) sums[i] = matrix[3 * i] * column + matrix[3 * i + 1] * row + matrix[3 * i + 2];
  long2 at = (long2)(sums[0], sums[1]);
  if ((int)shift >= 0) {
    at >>= shift;
  } else {
    at = sums[2] == 0 ? (long2)(-2 * ONE) : at * ONE / sums[2];
  }

  const long2 nearest = (at + ONE / 2) >> FRACTION_BITS;
  value_t level = level_at(ARGUMENTS, nearest, channel, true);
  if (!is_nearest && (blends_border || is_in_picture(ARGUMENTS, nearest))) {
    long corners[4];
    EACH(i, 4) {
      const long2 corner = (at >> FRACTION_BITS) + (long2)(i % 2, i / 2);
      corners[i] = level_at(ARGUMENTS, corner, channel, blends_border);
    }
    const long sum =
        between(between(corners[0], corners[1], at.x), between(corners[2], corners[3], at.x), at.y);
    level = (sum + ONE * ONE / 2) >> (2 * FRACTION_BITS);
  }
  finish(ARGUMENTS, 0, position, &level);
}
