#pragma once

// The types in which reference kernels combine many elements.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace whimbrel {

/// For sums and products. Unsigned arithmetic wraps, and gives signed integers the right bits too.
template <class T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

/// For comparisons, which the 16-bit floats lack.
template <class T>
using Comparable = std::conditional_t<std::is_integral_v<T>, T, double>;

template <class T>
Accumulator<T> widen(T value) {
  return static_cast<Accumulator<T>>(value);
}

/// The maximum of no elements.
template <class T>
inline constexpr T lowest = std::numeric_limits<T>::lowest();
template <>
inline constexpr double lowest<double> = -std::numeric_limits<double>::infinity();

/// The minimum of no elements.
template <class T>
inline constexpr T highest = std::numeric_limits<T>::max();
template <>
inline constexpr double highest<double> = std::numeric_limits<double>::infinity();

/// NaN wins, here and in `smaller`.
template <class T>
T larger(T a, T b) {
  return a > b || std::isnan(a) ? a : b;
}

template <class T>
T smaller(T a, T b) {
  return a < b || std::isnan(a) ? a : b;
}

}  // namespace whimbrel
