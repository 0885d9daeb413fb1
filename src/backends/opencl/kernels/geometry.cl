// How a window slides over three spatial axes; those that an operator lacks have one element.
// INPUT, OUTPUT, TAPS, STRIDE, DILATION, PAD and PITCH are constant vectors, so this all folds.
// Offsets wrap, and are right again for whatever lies inside the image.

typedef struct {
  uint start;
  int3 origin;
} Window;

INLINE int3 coordinates(uint position, int3 extents) {
  const uint line = position / (uint)extents.z;
  return (int3)(line / (uint)extents.y % (uint)extents.x, line % (uint)extents.y,
                position % (uint)extents.z);
}

INLINE uint offset_of(int3 place) {
  return (uint)place.x * PITCH.x + (uint)place.y * PITCH.y + (uint)place.z * PITCH.z;
}

INLINE bool is_below(int3 place, int3 extents) {
  return ((uint)place.x < (uint)extents.x) & ((uint)place.y < (uint)extents.y) &
         ((uint)place.z < (uint)extents.z);
}

// Outputs are numbered by image, and then by position.
INLINE Window window_of(uint output) {
  const int3 position = coordinates(output, OUTPUT);
  const uint image = output / (uint)(OUTPUT.x * OUTPUT.y * OUTPUT.z);
  const Window window = {image * IMAGE_PITCH,
                         IS_TRANSPOSED ? position + PAD : position * STRIDE - PAD};
  return window;
}

// `reach` is a tap times the dilation.
INLINE Spot spot_in(Window window, int3 reach) {
#if IS_TRANSPOSED
  const int3 spread = window.origin - reach;
  const Spot spot = {window.start + offset_of(spread / STRIDE),
                     all(spread % STRIDE == 0) && is_below(spread / STRIDE, INPUT)};
#else
  const Spot spot = {window.start + offset_of(window.origin) + offset_of(reach),
                     !IS_PADDED || is_below(window.origin + reach, INPUT)};
#endif
  return spot;
}
