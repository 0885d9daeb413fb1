#pragma once

// Elementwise functions that several formats have, but that are too rare to be operators.

#include "whimbrel/ops/math.h"

namespace whimbrel {

inline Expression sign_of(Element x) { return select(0 < x, 1, select(x < 0, -1, x)); }

/// What a division towards zero leaves.
inline Expression remainder_of(Element a, Element b, bool of_floats) {
  return of_floats ? fmod(a, b) : a - a / b * b;
}

/// What a division that rounds down leaves. Even a zero takes the sign of the divisor.
inline Expression floor_modulo(Element a, Element b, bool of_floats) {
  const Expression rest = remainder_of(a, b, of_floats);
  const Expression signs_differ = select(b < 0, 0 < rest, rest < 0);
  return select(signs_differ, rest + b, of_floats ? select(b < 0, -abs(rest), abs(rest)) : rest);
}

// Integers wrap, so arithmetic does the rest of the work on bits.

inline Expression bit_and(Element a, Element b) { return a & b; }
inline Expression bit_or(Element a, Element b) { return a + b - (a & b); }
inline Expression bit_xor(Element a, Element b) { return a + b - 2 * (a & b); }
inline Expression bit_not(Element x) { return -x - 1; }

// A count that is out of range makes the power 0, and so the product and the quotient too.
inline Expression shift_left(Element x, Element count) { return x * pow(2, count); }

inline Expression shift_right(Element x, Element count) {
  const Expression power = pow(2, count);
  return select(x < 0, bit_not(bit_not(x) / power), x / power);
}

}  // namespace whimbrel
