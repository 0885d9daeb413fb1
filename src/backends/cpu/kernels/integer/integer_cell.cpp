// The gates of an integer LSTM. Sums are rescaled in lanes of 32 bits, and activated in lanes of
// 16, step for step as in ops/nn/integer_gates.cpp. That is quicker than gathering from tables, and
// leaves the cache to the weights.

#include "backends/cpu/kernels/integer/words.h"

WHIMBREL_BEGIN_KERNELS
namespace {

using S = hn::Vec<Shorts>;
constexpr hn::Rebind<int16_t, Words> half_shorts;
constexpr int short_lanes = 2 * lanes;

HWY_INLINE W word(int32_t value) { return hn::Set(words, value); }
HWY_INLINE S fixed(int value) { return hn::Set(shorts, static_cast<int16_t>(value)); }
HWY_INLINE W widened(const int16_t* from) {
  return hn::PromoteTo(words, hn::LoadU(half_shorts, from));
}
HWY_INLINE void store_saturated(W v, int16_t* to) {
  hn::StoreU(hn::DemoteTo(half_shorts, v), half_shorts, to);
}

HWY_INLINE W rounding_shift(W x, int bits) {
  const hn::RebindToUnsigned<Words> magnitudes;
  const auto raised = hn::BitCast(magnitudes, hn::Abs(x)) + hn::Set(magnitudes, (1U << bits) >> 1);
  const W sign = hn::BroadcastSignBit(x);
  return (hn::BitCast(words, hn::ShiftRightSame(raised, bits)) ^ sign) - sign;
}

HWY_INLINE W rescaled(W x, Rescaling by) {
  const hn::Repartition<uint64_t, Words> pairs;
  const auto product = [&](W even) HWY_ATTR {
    return hn::BitCast(pairs, hn::MulEven(even, word(by.multiplier))) + hn::Set(pairs, 1U << 30);
  };
  x = hn::ShiftLeftSame(x, static_cast<int>(most(by.shift, 0)));
  const auto odd = product(hn::BitCast(words, hn::ShiftRight<32>(hn::BitCast(pairs, x))));
  const W high = hn::OddEven(hn::BitCast(words, hn::ShiftLeft<1>(odd)),
                             hn::BitCast(words, hn::ShiftRight<31>(product(x))));
  return rounding_shift(high, static_cast<int>(most(-by.shift, 0)));
}

HWY_INLINE S times(S a, S b) { return hn::MulFixedPoint15(a, b); }
HWY_INLINE S doubled(S x) { return hn::SaturatedAdd(x, x); }

// e^-|x|, where x is not 0. The terms that are halved or quartered are never negative.
HWY_INLINE S exp_of_negative(S x, int whole_bits) {
  const int quarter_bit = 13 - whole_bits;
  const S below = hn::Abs(x) - fixed(1);
  const S part = hn::ShiftLeftSame(hn::Not(below) | fixed(-(1 << quarter_bit)), whole_bits);
  const S d = part + fixed(1 << 12);
  const S d2 = times(d, d);
  const S higher = times(hn::ShiftRight<2>(times(d2, d2) + fixed(2)) + times(d2, d), fixed(10923));
  const S series = d + hn::ShiftRight<1>(higher + d2 + fixed(1));
  S result = hn::SaturatedAdd(fixed(28918), times(fixed(28918), series));
  const S quarters = hn::ShiftRightSame(below, quarter_bit);
  constexpr int exp_of_bits[] = {25520, 19875, 12055, 4435, 600, 11};
  WHIMBREL_UNROLL
  for (int bit = 0; bit < 6; ++bit) {
    const S smaller = times(result, fixed(exp_of_bits[bit]));
    result = hn::IfThenElse(hn::TestBit(quarters, fixed(1 << bit)), smaller, result);
  }
  return hn::IfThenElseZero(quarters < fixed(1 << 6), result);
}

HWY_INLINE S twice_reciprocal_of_one_plus(S x) {
  const S half = hn::ShiftRight<1>(x) + fixed(1 << 14);
  S y = fixed(23130) + times(half, fixed(-15420));
  WHIMBREL_UNROLL
  for (int round = 0; round < 3; ++round) {
    y = y + hn::ShiftLeft<2>(times(y, fixed(1 << 13) - times(half, y)));
  }
  return y;
}

HWY_INLINE S sigmoid(S x) {
  const S upper = doubled(twice_reciprocal_of_one_plus(exp_of_negative(x, 3)));
  const S signed_result = hn::IfThenElse(x < fixed(0), fixed(INT16_MAX) - upper, upper);
  return hn::IfThenElse(x == fixed(0), fixed(1 << 14), signed_result);
}

HWY_INLINE S tanh(S x, int whole_bits) {
  const S reciprocal = twice_reciprocal_of_one_plus(exp_of_negative(x, whole_bits + 1));
  const S upper = doubled(doubled(reciprocal - fixed(1 << 13)));
  return hn::IfThenZeroElse(x == fixed(0), hn::IfThenElse(x < fixed(0), hn::Neg(upper), upper));
}

class Stepper {
 public:
  HWY_INLINE Stepper(const IntegerCell& cell, const IntegerCellStep& step)
      : cell_(cell), step_(step), width_(cell.width), last_(cell.gate_count - 1) {}

  HWY_INLINE void run() const {
    for (int gate = 0; gate <= last_; ++gate) sum(gate);
    for (int gate = 0; gate < last_; ++gate) adjust(gate);
    // The gates of a vector come together, so that their long chains of products overlap.
    for (int64_t i = 0; i < width_; i += short_lanes) {
      if (last_ == 3) put(sigmoid(get(row(0) + i)), row(0) + i);
      put(sigmoid(get(row(last_ - 2) + i)), row(last_ - 2) + i);
      put(tanh(get(row(last_ - 1) + i), 3), row(last_ - 1) + i);
    }
    remember();
    adjust(last_);
    for (int64_t i = 0; i < width_; i += short_lanes) {
      put(sigmoid(get(row(last_) + i)), row(last_) + i);
      put(tanh(get(step_.memory + i), cell_.memory_bits), row(4) + i);
    }
    show();
  }

 private:
  HWY_INLINE int16_t* row(int gate) const { return step_.gates + gate * cell_.pitch; }
  static HWY_INLINE S get(const int16_t* from) { return hn::LoadU(shorts, from); }
  static HWY_INLINE void put(S v, int16_t* to) { hn::StoreU(v, shorts, to); }

  HWY_INLINE void sum(int gate) const {
    const IntegerCell::Gate how = cell_.gates[gate];
    const auto* products = reinterpret_cast<const uint8_t*>(step_.products + gate * width_);
    for (int64_t i = 0; i < width_; i += lanes) {
      const W product = hn::BitCast(words, load(products + 4 * i, 4 * (width_ - i)));
      const W recalled = load(step_.recalled + gate * width_ + i);
      if (cell_.joins_sums) {
        store_saturated(rescaled(product + recalled, how.state), row(gate) + i);
      } else {
        const W first =
            hn::Clamp(rescaled(product, how.products), word(INT16_MIN), word(INT16_MAX));
        store_saturated(first + rescaled(recalled, how.state), row(gate) + i);
      }
    }
  }

  // The peepholes and the norm.
  HWY_INLINE void adjust(int gate) const {
    const IntegerCell::Gate& how = cell_.gates[gate];
    int16_t* sums = row(gate);
    for (int64_t i = 0; how.peepholes != nullptr && i < width_; i += lanes) {
      const W peek = rescaled(widened(how.peepholes + i) * widened(step_.memory + i), how.peephole);
      store_saturated(widened(sums + i) + peek, sums + i);
    }
    if (how.norm_scales == nullptr) return;
    const auto [mean, inverse_deviation] = cell_.standardize(sums, width_, how.norm_scale);
    for (int64_t i = 0; i < width_; i += lanes) {
      const W standard =
          rescaled(hn::ShiftLeft<10>(widened(sums + i)) - word(mean), inverse_deviation);
      const W scaled = standard * widened(how.norm_scales + i) + load(how.norm_biases + i);
      store_saturated(rescaled(rounding_shift(scaled, 10), how.norm), sums + i);
    }
  }

  HWY_INLINE void remember() const {
    for (int64_t i = 0; i < width_; i += lanes) {
      const W kept = widened(row(last_ - 2) + i);
      const W admitted = last_ == 3 ? widened(row(0) + i) : word(INT16_MAX) - kept;
      const W next = rounding_shift(kept * widened(step_.memory + i), 15) +
                     rounding_shift(admitted * widened(row(last_ - 1) + i), 15 + cell_.memory_bits);
      store_saturated(hn::Clamp(next, word(cell_.memory_low), word(cell_.memory_high)),
                      step_.memory + i);
    }
  }

  HWY_INLINE void show() const {
    const hn::Rebind<uint8_t, Words> quarter;
    for (int64_t i = 0; i < width_; i += lanes) {
      const W hidden = rescaled(widened(row(last_) + i) * widened(row(4) + i), cell_.hidden);
      const auto narrow = hn::DemoteTo(quarter, hidden + word(cell_.hidden_zero_point));
      hn::StoreU(narrow ^ hn::Set(quarter, cell_.flip), quarter, step_.hidden + i);
    }
  }

  const IntegerCell& cell_;
  IntegerCellStep step_;
  int64_t width_;
  int last_;
};

}  // namespace

void cell(const IntegerCell& cell, const IntegerCellStep& step) { Stepper(cell, step).run(); }

WHIMBREL_END_KERNELS
