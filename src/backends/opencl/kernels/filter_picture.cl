// One pass of a separable filter, in the integers of vision::Separable. An item makes one level.
// What lies outside the filtered box, from (top, left), is filled.

KERNEL void filter_picture(PARAMETERS) {
  OPEN_OPERANDS;
  const uint position = GROUP * ITEMS + ITEM;
  if (position >= count) return;
  const uint channel = position % channels;
  const uint y = position / channels / width - top;
  const uint x = position / channels % width - left;

  value_t level = (uchar)(fill >> 8 * channel);
  if (y < box_height && x < box_width) {
    const uint along = is_down ? y : x;
    const uint first = firsts[along] - origin;
    const uint start =
        (is_down ? first * pitch + x * channels : y * pitch + first * channels) + channel;
    int sum = 1 << (shift - 1);
    for (uint tap = 0; tap < taps; ++tap) {
      sum += weights[along * weight_pitch + tap] * data[start + tap * (is_down ? pitch : channels)];
    }
    level = clamp(sum >> shift, (int)lowest, (int)highest);
  }
  finish(ARGUMENTS, 0, position, &level);
}
