// Boxes of a picture, each through its own vision::Separable. An item makes one level.
//
// `filters` begins with where each box's filter starts. That is: whether it goes down first, and
// the bounds between its passes; then for the rows and for the columns, the number of taps, the
// bits of the weights, and each output's first input and weights.

typedef struct {
  int length;
  int bits;
  global const int* weights;
  uint start;
  uint step;
} Taps;

INLINE Taps taps_of(global const int* axis, uint output, uint step) {
  global const int* own = axis + 2 + output * (1 + axis[0]);
  const Taps taps = {axis[0], axis[1], own + 1, own[0] * step, step};
  return taps;
}

KERNEL void crop_pictures(PARAMETERS) {
  OPEN_OPERANDS;
  const uint position = GROUP * ITEMS + ITEM;
  if (position >= count) return;
  const uint line = position / channels / width;
  global const int* filter = filters + filters[line / height];
  const Taps rows = taps_of(filter + 3, line % height, pitch);
  const Taps columns =
      taps_of(filter + 5 + height * (1 + rows.length), position / channels % width, channels);
  const Taps first = filter[0] ? rows : columns;
  const Taps second = filter[0] ? columns : rows;

  const int first_shift = first.bits - FRACTION_BITS;
  const int second_shift = second.bits + FRACTION_BITS;
  int total = 1 << (second_shift - 1);
  for (int i = 0; i < second.length; ++i) {
    const uint start = first.start + second.start + i * second.step + position % channels;
    int sum = 1 << (first_shift - 1);
    for (int j = 0; j < first.length; ++j) sum += first.weights[j] * data[start + j * first.step];
    total += second.weights[i] * clamp(sum >> first_shift, filter[1], filter[2]);
  }
  const value_t level = clamp(total >> second_shift, 0, 255);
  finish(ARGUMENTS, 0, position, &level);
}
