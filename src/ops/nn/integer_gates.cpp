#include "ops/nn/integer_gates.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

namespace whimbrel {
namespace {

constexpr int32_t almost_one = INT16_MAX;

// With 15 fractional bits, and ties upwards.
int32_t times(int32_t a, int32_t b) { return (a * b + (1 << 14)) >> 15; }

int32_t saturated(int32_t x) { return std::clamp<int32_t>(x, INT16_MIN, INT16_MAX); }

// e^x for x < 0: a series around -1/8 for what is left of whole quarters, then a factor for each
// bit of their number.
int32_t exp_of_negative(int32_t x, int whole_bits) {
  constexpr int32_t exp_of_centre = 28918;
  constexpr int32_t third = 10923;
  constexpr std::array exp_of_bits{25520, 19875, 12055, 4435, 600, 11};  // e^-1/4 to e^-8
  const int quarter_bit = 13 - whole_bits;
  const int32_t quarters = (-x - 1) >> quarter_bit;
  const int32_t d = (x + (quarters << quarter_bit)) * (1 << whole_bits) + (1 << 12);
  const int32_t d2 = times(d, d);
  const int32_t higher = times(rounding_shift(times(d2, d2), 2) + times(d2, d), third);
  int32_t result =
      saturated(exp_of_centre + times(exp_of_centre, d + rounding_shift(higher + d2, 1)));
  for (size_t bit = 0; bit < exp_of_bits.size(); ++bit) {
    if ((quarters >> bit & 1) != 0) result = times(result, exp_of_bits[bit]);
  }
  return quarters >> exp_of_bits.size() == 0 ? result : 0;
}

// 2 / (1 + x) with 13 fractional bits, by Newton's method from the line 48/17 - 32/17 * half.
int32_t twice_reciprocal_of_one_plus(int32_t x) {
  const int32_t half = (x + almost_one + 1) / 2;
  int32_t y = 23130 + times(half, -15420);
  for (int round = 0; round < 3; ++round) y += 4 * times(y, (1 << 13) - times(half, y));
  return y;
}

// Newton's method with 28 fractional bits, on the variance brought to between 1/4 and 1.
FixedPoint inverse_square_root(int32_t variance) {
  FixedPoint root(0);
  if (variance <= 1) {
    root.multiplier = INT32_MAX;
    return root;
  }
  const int pairs = (std::countl_zero(static_cast<uint32_t>(variance)) - 1) / 2 - 1;
  const int64_t half = rounding_shift((pairs < 0 ? variance / 4 : variance << 2 * pairs) >> 1, 1);
  const auto raised = [](int64_t x, int bits) { return std::min<int64_t>(x << bits, INT32_MAX); };
  int64_t y = 1 << 28;
  for (int round = 0; round < 5; ++round) {
    const int64_t cube = raised(high_product(high_product(y, y), y), 6);
    y = raised(high_product(3 << 27, y) - high_product(half, cube), 3);
  }
  constexpr int64_t root_of_half = 1518500250;
  root.multiplier = high_product(y, root_of_half) << std::max(pairs - 11, 0);
  root.shift = std::min(pairs - 11, 0);
  return root;
}

}  // namespace

int32_t fixed_point_sigmoid(int32_t x, int whole_bits) {
  if (x == 0) return 1 << 14;
  const int32_t upper =
      saturated(2 * twice_reciprocal_of_one_plus(exp_of_negative(-std::abs(x), whole_bits)));
  return x > 0 ? upper : almost_one - upper;
}

int32_t fixed_point_tanh(int32_t x, int whole_bits) {
  if (x == 0) return 0;
  const int32_t exp_of_twice = exp_of_negative(-std::abs(x), whole_bits + 1);
  const int32_t upper = saturated(4 * (twice_reciprocal_of_one_plus(exp_of_twice) - (1 << 13)));
  return x > 0 ? upper : -upper;
}

GateStatistics::GateStatistics(std::span<const int16_t> sums, double scale) {
  int64_t total = 0;
  int64_t squares = 0;
  for (const int32_t x : sums) {
    total += x;
    squares += static_cast<int64_t>(x * x);
  }
  constexpr int64_t one = 1 << 20;
  const int64_t count = std::max<int64_t>(std::ssize(sums), 1);
  mean = static_cast<int32_t>(total * 1024 / count);
  const int64_t variance = (squares * (one / count) - int64_t{mean} * mean) / one;
  const float stand_in = std::min(10000 * static_cast<float>(scale), 0x1p30F);
  inverse_deviation = inverse_square_root(variance >= 1 ? static_cast<int32_t>(variance)
                                                        : static_cast<int32_t>(stand_in));
}

void finish_projection(const IntegerRecurrence& op, std::span<const int32_t> sums, int8_t* state) {
  const FixedPoint factor(op.projection_factor);
  const int64_t high = op.projection_clip > 0 ? op.projection_clip : INT8_MAX;
  const int64_t low = op.projection_clip > 0 ? -high : INT8_MIN;
  const int64_t zero_point = op.state_zero_point;
  for (const int32_t sum : sums) {
    *state++ = static_cast<int8_t>(std::clamp(factor.times(sum) + zero_point, low, high));
  }
}

}  // namespace whimbrel
