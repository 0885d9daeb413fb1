// Each output reads COORDINATES indices, into neighbouring axes of the data.

// Only the first report counts. The queue turns it into an error.
INLINE void report(global int* fault, long index, uint extent) {
  if (atomic_cmpxchg(fault, 0, 1) != 0) return;
  fault[1] = extent;
  fault[2] = (int)index;
  fault[3] = (int)(index >> 32);
}

KERNEL void gather(PARAMETERS) {
  OPEN_OPERANDS;
  const uint position = (GROUP * ITEMS + ITEM) * WIDTH;
  if (position >= count) return;

  const uint extents[] = {EXTENTS};
  uint block = 0;
  EACH(axis, COORDINATES) {
    const long index = indices[INDEX_AT(position) + axis];
    const long resolved = index < 0 && INDICES_ARE_SIGNED ? index + extents[axis] : index;
    if (resolved < 0 || resolved >= extents[axis]) {
      report(fault, index, extents[axis]);
      return;
    }
    block = block * extents[axis] + (uint)resolved;
  }
  value_t values[WIDTH];
  LOAD(values, WIDTH, data, DATA_AT(position) + block * block_pitch);
  finish(ARGUMENTS, 0, position, values);
}
