#include "backends/cpu/kernels/picture_simd.h"

WHIMBREL_BEGIN_KERNELS
namespace pictures {
namespace {

HWY_INLINE Shorts splat_pair(const int16_t* weights) {
  int32_t pair = 0;
  std::memcpy(&pair, weights, sizeof pair);
  return hn::BitCast(shorts, hn::Set(ints, pair));
}

// The tables are made by the compiler, because these kernels are called for short stretches.
struct Tables {
  template <class Source>
  constexpr explicit Tables(Source source) {
    for (int channels = 1; channels <= 4; ++channels) {
      for (int i = 0; i < block_bytes; ++i) rows[channels - 1][i] = source(channels, i);
    }
  }
  HWY_INLINE Bytes operator()(int64_t channels) const {
    return hn::LoadDup128(bytes, rows[channels - 1]);
  }

  alignas(block_bytes) uint8_t rows[4][block_bytes] = {};
};

// Puts each channel of two neighbouring pixels side by side, as shorts, from byte `start` on.
HWY_INLINE Bytes pair_table(int64_t start, int64_t channels) {
  static constexpr Tables tables(
      [](int c, int i) { return i % 2 == 0 ? i / 2 % 2 * c + i / 4 : 0x80; });
  return tables(channels) + hn::Set(bytes, static_cast<uint8_t>(start));
}

// These drop the channels that two pixels of four shorts, or four of four bytes, do not have.
constexpr Tables close_up_shorts([](int c, int i) { return i < 2 * c ? i : i + 8 - 2 * c; });
constexpr Tables close_up_bytes([](int c, int i) { return i / c * 4 % 16 + i % c; });

// A block is one pixel of one row, with a sum for each channel. One load brings four taps for it,
// and the rows of the band share their weights. `fixed_pairs` is 0 for a long filter.
template <int fixed_pairs>
HWY_INLINE void filter_band(const FilterAcross job) {
  constexpr int vectors = FilterAcross::band / blocks;
  const int64_t pairs = fixed_pairs != 0 ? fixed_pairs : job.pairs;
  const int64_t channels = job.channels;
  const Bytes near_taps = pair_table(0, channels);
  const Bytes far_taps = pair_table(2 * channels, channels);
  const Bytes close_up = close_up_shorts(channels);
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
    for (const uint8_t* row : job.next)
      __builtin_prefetch(row + (job.first[x] - origin) * channels, 0, 2);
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

// A block is one sample, with a sum for each channel.
void sample(const Samples& samples, int64_t channels, uint8_t* out) {
  constexpr int bits = Samples::fraction_bits;
  constexpr hn::Rebind<uint8_t, Floats> levels;
  const Bytes upper = pair_table(0, channels);
  const Bytes lower = pair_table(offsetof(Samples::Corners, lower), channels);
  uint8_t pixels[4 * Samples::capacity];
  for (int i = 0; i < Samples::capacity; i += blocks) {
    const Bytes corners = hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(samples.corners + i));
    const Ints weights =
        hn::BitCast(ints, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(samples.weights + i)));
    const Shorts across = hn::BitCast(shorts, hn::Broadcast<0>(weights));
    const Ints top = multiply_pairs(pick(shorts, corners, upper), across);
    const Ints bottom = multiply_pairs(pick(shorts, corners, lower), across);
    const Ints sum = hn::ShiftLeft<bits>(top) + (bottom - top) * hn::Broadcast<1>(weights) +
                     hn::Set(ints, 1 << (2 * bits - 1));
    hn::StoreU(hn::DemoteTo(levels, hn::ShiftRight<2 * bits>(sum)), levels, pixels + 4 * i);
  }
  const Bytes close_up = close_up_bytes(channels);
  for (int i = 0; i < Samples::capacity; i += lanes) {
    store_blocks(pick(bytes, hn::LoadU(bytes, pixels + 4 * i), close_up),
                 [&](int b) { return out + (i + 4 * b) * channels; });
  }
}

}  // namespace pictures
WHIMBREL_END_KERNELS
