// Elementwise formulas and strided copies. All that they do is in `finish`.

KERNEL void map(PARAMETERS) {
  OPEN_OPERANDS;
  const uint position = (GROUP * ITEMS + ITEM) * WIDTH;
  if (position < count) finish(ARGUMENTS, 0, position, 0);
}
