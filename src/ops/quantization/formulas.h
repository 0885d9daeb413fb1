#pragma once

// What the decompositions of the quantised operators share.

#include "core/integer_range.h"
#include "whimbrel/expression.h"

namespace whimbrel {

inline Expression clamp(const Expression& x, IntegerRange range) {
  return minimum(maximum(x, static_cast<double>(range.min)), static_cast<double>(range.max));
}

/// floor(x / divisor) for an integer x and a power of two.
inline Expression floor_divide(const Expression& x, const Expression& divisor) {
  return (x & -divisor) / divisor;
}

}  // namespace whimbrel
