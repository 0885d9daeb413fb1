// Linear resampling of bytes in two passes, whose weights are whole numbers. Nothing is rounded
// until the end.

#include "backends/cpu/kernels/integer/words.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// Calls `fetch(offset, count, numbers)` for each tap, and `finish(offset, count, sums)`.
template <class Fetch, class Finish>
HWY_INLINE void blend_words(const Blend job, Interval outputs, const Fetch& fetch,
                            const Finish& finish) {
  for (int64_t index = outputs.begin; index < outputs.end; ++index) {
    const Blend::Tap* first = job.taps + job.starts[index];
    const Blend::Tap* last = job.taps + job.starts[index + 1] - 1;
    const auto weight = [](const Blend::Tap* tap) HWY_ATTR {
      return nearest_integer(splat(tap->weight * (1 << Blend::weight_bits)));
    };
    const W weights[2] = {weight(first), last == first ? hn::Zero(words) : weight(last)};
    const int64_t offsets[2] = {first->offset, last->offset};
    for_each_vector<byte_lanes>(job.length, [&](int64_t at, int64_t count) HWY_ATTR {
      W sums[4];
      W others[4];
      fetch(offsets[0] + at, count, sums);
      fetch(offsets[1] + at, count, others);
      WHIMBREL_UNROLL
      for (int v = 0; v < 4; ++v) sums[v] = sums[v] * weights[0] + others[v] * weights[1];
      finish((index - outputs.begin) * job.length + at, count, sums);
    });
  }
}

}  // namespace

void blend_from_bytes(const Blend& blend, Interval outputs, uint8_t flip, const uint8_t* in,
                      int32_t* out) {
  const auto fetch = [&](int64_t offset, int64_t count, W(&numbers)[4]) HWY_ATTR {
    const B none = hn::Zero(bytes);
    zip(across_blocks<true>(load(in + offset, count)) ^ hn::Set(bytes, flip), none, none, none,
        numbers);
  };
  blend_words(blend, outputs, fetch, [&](int64_t offset, int64_t count, W(&sums)[4]) HWY_ATTR {
    WHIMBREL_UNROLL
    for (int v = 0; v < 4; ++v) {
      if (v * lanes >= count) break;
      store(hn::BitCast(floats, sums[v]), reinterpret_cast<float*>(out + offset + v * lanes),
            least(count - v * lanes, lanes));
    }
  });
}

void blend_to_bytes(const Blend& blend, Interval outputs, uint8_t flip, const int32_t* in,
                    uint8_t* out) {
  constexpr int shift = 2 * Blend::weight_bits;
  const Narrower narrow({.flip = flip});
  const auto fetch = [&](int64_t offset, int64_t /*count*/, W(&numbers)[4]) HWY_ATTR {
    WHIMBREL_UNROLL
    for (int v = 0; v < 4; ++v) numbers[v] = load(in + offset + v * lanes);
  };
  blend_words(blend, outputs, fetch, [&](int64_t offset, int64_t count, W(&sums)[4]) HWY_ATTR {
    const auto nearest = [&](int v) HWY_ATTR {
      const W is_odd = hn::ShiftRight<shift>(sums[v]) & hn::Set(words, 1);
      return hn::ShiftRight<shift>(sums[v] + hn::Set(words, (1 << (shift - 1)) - 1) + is_odd);
    };
    store(bytes, narrow(nearest(0), nearest(1), nearest(2), nearest(3)), out + offset, count);
  });
}

WHIMBREL_END_KERNELS
