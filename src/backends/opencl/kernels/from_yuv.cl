// From a camera's frame to RGB, in the integers of vision::YuvFrame. An item makes one level.

#define SAMPLE(plane, row, column) \
  data[plane##_start + (row) * plane##_stride + (column) * plane##_step]

INLINE int rounded(int x, int bits) { return (x + (1 << (bits - 1))) >> bits; }
INLINE int times(int x, int gain) { return rounded(x * gain, COEFFICIENT_BITS - SUM_BITS); }

KERNEL void from_yuv(PARAMETERS) {
  OPEN_OPERANDS;
  const uint position = GROUP * ITEMS + ITEM;
  if (position >= count) return;
  const uint channel = position % 3;
  const uint row = position / 3 / width;
  const uint column = position / 3 % width;

  const int cb = SAMPLE(u, row >> chroma_shift, column / 2) - 128;
  const int cr = SAMPLE(v, row >> chroma_shift, column / 2) - 128;
  const int chroma = channel == 0   ? times(cr, v_to_red)
                     : channel == 1 ? times(cb, u_to_green) + times(cr, v_to_green)
                                    : times(cb, u_to_blue);
  const int luma = times(max(SAMPLE(y, row, column) - (int)black, 0), y_gain);
  const value_t level = clamp(rounded(luma + chroma, SUM_BITS), 0, 255);
  finish(ARGUMENTS, 0, position, &level);
}
