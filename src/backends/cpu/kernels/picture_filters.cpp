#include "backends/cpu/kernels/picture_simd.h"

WHIMBREL_BEGIN_KERNELS
namespace pictures {
namespace {

HWY_INLINE Shorts splat_pair(const int16_t* weights) {
  int32_t pair = 0;
  std::memcpy(&pair, weights, sizeof pair);
  return hn::BitCast(shorts, hn::Set(ints, pair));
}

// A block is one pixel of one row, with a sum for each channel. One load brings four taps for it,
// and the rows of the band share their weights. `fixed_pairs` is 0 for a long filter.
template <int fixed_pairs>
HWY_INLINE void filter_band(const FilterAcross job) {
  constexpr int vectors = FilterAcross::band / blocks;
  const int64_t pairs = fixed_pairs != 0 ? fixed_pairs : job.pairs;
  const int64_t channels = job.channels;
  const auto taps_from = [&](int64_t tap) HWY_ATTR {
    return table_of([&](int i) { return i % 2 == 0 ? (tap + i / 2 % 2) * channels + i / 4 : -1; });
  };
  const Bytes near_taps = taps_from(0);
  const Bytes far_taps = taps_from(2);
  const Bytes close_up =
      table_of([&](int i) { return i < 2 * channels ? i : i + 8 - 2 * channels; });
  const Ints half = hn::Set(ints, 1 << (job.shift - 1));
  const Ints shift = hn::Set(ints, job.shift);
  const Shorts lowest = hn::Set(shorts, job.lowest);
  const Shorts highest = hn::Set(shorts, job.highest);
  const int64_t origin = job.first[0];

  const auto pixel = [&](int64_t x, int vector) HWY_ATTR {
    int64_t offset = (job.first[x] - origin) * channels;
    const int16_t* weights = job.weights + 2 * x * pairs;
    const auto place = [&](int b) { return job.in[vector * blocks + b] + offset; };
    Ints sum = half;
    int64_t pair = 0;
    for (; pair + 2 <= pairs; pair += 2, offset += 4 * channels, weights += 4) {
      const Bytes taps = load_blocks(place);
      sum += multiply_pairs(pick(shorts, taps, near_taps), splat_pair(weights)) +
             multiply_pairs(pick(shorts, taps, far_taps), splat_pair(weights + 2));
    }
    if (pair < pairs) {
      sum += multiply_pairs(pick(shorts, load_blocks(place), near_taps), splat_pair(weights));
    }
    return blocks > 1 ? sum >> shift : hn::ShiftRightSame(sum, job.shift);
  };
  for (int64_t x = 0; x < job.count; x += 2) {
    const int64_t next = least(x + 1, job.count - 1);
    WHIMBREL_UNROLL
    for (int vector = 0; vector < vectors; ++vector) {
      const Shorts both = pack_blocks(pixel(x, vector), pixel(next, vector));
      store_blocks(pick(bytes, hn::Min(hn::Max(both, lowest), highest), close_up),
                   [&](int b) { return job.out[vector * blocks + b] + x * channels; });
    }
  }
}

}  // namespace

void filter_across(const FilterAcross& job) {
  switch (job.pairs) {
    case 1: return filter_band<1>(job);
    case 2: return filter_band<2>(job);
    case 3: return filter_band<3>(job);
    case 4: return filter_band<4>(job);
    case 5: return filter_band<5>(job);
    case 6: return filter_band<6>(job);
    default: return filter_band<0>(job);
  }
}

void filter_down(const FilterDown& shared) {
  const FilterDown job = shared;  // which the stores then cannot change
  constexpr hn::Rebind<uint8_t, decltype(shorts)> levels;
  constexpr int64_t width = 2 * lanes;
  constexpr int vectors = 2;
  const Ints half = hn::Set(ints, 1 << (job.shift - 1));

  const auto blend = [&](int64_t position, uint8_t* out) HWY_ATTR {
    Ints low[vectors];
    Ints high[vectors];
    for (int v = 0; v < vectors; ++v) low[v] = high[v] = half;
    for (int64_t tap = 0; tap < 2 * job.pairs; tap += 2) {
      const Shorts weights = splat_pair(job.weights + tap);
      const int16_t* upper = job.ring + ((job.start + tap) & job.mask) * job.pitch + position;
      const int16_t* lower = job.ring + ((job.start + tap + 1) & job.mask) * job.pitch + position;
      WHIMBREL_UNROLL
      for (int v = 0; v < vectors; ++v) {
        const Shorts a = hn::LoadU(shorts, upper + v * width);
        const Shorts b = hn::LoadU(shorts, lower + v * width);
        low[v] += multiply_pairs(hn::InterleaveLower(shorts, a, b), weights);
        high[v] += multiply_pairs(hn::InterleaveUpper(shorts, a, b), weights);
      }
    }
    WHIMBREL_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const Shorts sums = pack_blocks(hn::ShiftRightSame(low[v], job.shift),
                                      hn::ShiftRightSame(high[v], job.shift));
      hn::StoreU(hn::DemoteTo(levels, sums), levels, out + v * width);
    }
  };

  constexpr int64_t step = vectors * width;
  if (job.length < step) {
    uint8_t all[step];
    blend(0, all);
    std::memcpy(job.out, all, job.length);
    return;
  }
  for (int64_t position = 0; position < job.length; position += step) {
    const int64_t start = least(position, job.length - step);
    blend(start, job.out + start);
  }
}

void sample(const Samples& samples, const uint8_t* picture, int64_t stride, int64_t channels,
            uint8_t* out) {
  constexpr int bits = Samples::fraction_bits;
  const Bytes close_up = table_of([&](int i) { return i / channels * 4 % 16 + i % channels; });
  const auto mix = [](Ints a, Ints b, Ints fraction)
                       HWY_ATTR { return hn::ShiftLeft<bits>(a) + (b - a) * fraction; };
  for (int i = 0; i < Samples::capacity; i += lanes) {
    const auto corner = [&](int64_t distance) HWY_ATTR {
      return hn::GatherOffset(ints, reinterpret_cast<const int32_t*>(picture + distance),
                              hn::LoadU(ints, samples.offsets + i));
    };
    const Ints corners[] = {corner(0), corner(channels), corner(stride), corner(stride + channels)};
    const Ints right = hn::LoadU(ints, samples.right + i);
    const Ints down = hn::LoadU(ints, samples.down + i);
    Ints pixels = hn::Zero(ints);
    for (int64_t c = channels - 1; c >= 0; --c) {
      const auto level = [&](int k) HWY_ATTR {
        return hn::And(hn::ShiftRightSame(corners[k], 8 * c), hn::Set(ints, 255));
      };
      const Ints sum = mix(mix(level(0), level(1), right), mix(level(2), level(3), right), down);
      pixels = hn::Or(hn::ShiftLeft<8>(pixels),
                      hn::ShiftRight<2 * bits>(sum + hn::Set(ints, 1 << (2 * bits - 1))));
    }
    store_blocks(pick(bytes, pixels, close_up),
                 [&](int b) { return out + (i + 4 * b) * channels; });
  }
}

}  // namespace pictures
WHIMBREL_END_KERNELS
