#pragma once

#include <cmath>

#include "ops/math/accumulator.h"

namespace whimbrel {

template <class T>
bool is_nan(T x) {
  return std::isnan(static_cast<Comparable<T>>(x));
}

/// `a < b`, with NaN after all numbers, so that sorting is defined.
template <class T>
bool precedes(T a, T b) {
  return static_cast<Comparable<T>>(a) < static_cast<Comparable<T>>(b) || (is_nan(b) && !is_nan(a));
}

}  // namespace whimbrel
