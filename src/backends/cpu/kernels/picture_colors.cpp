#include "backends/cpu/kernels/entry_points.h"
#include "backends/cpu/kernels/picture_simd.h"

WHIMBREL_BEGIN_KERNELS
namespace pictures {
namespace {

// Calls `convert(from, to)` for each `lanes` pixels. It may touch a whole block for each four of
// them, so the last ones go through buffers.
template <class Convert>
HWY_INLINE void for_each_group(const uint8_t* in, int64_t inputs, int64_t count, uint8_t* out,
                               int64_t outputs, const Convert& convert) {
  int64_t i = 0;
  for (; i + lanes + block_bytes <= count; i += lanes) convert(in + i * inputs, out + i * outputs);
  for (; i < count; i += lanes) {
    uint8_t from[4 * lanes] = {};
    uint8_t to[4 * lanes];
    std::memcpy(from, in + i * inputs, least(lanes, count - i) * inputs);
    convert(from, to);
    std::memcpy(out + i * outputs, to, least(lanes, count - i) * outputs);
  }
}

void recolor(const Recoloring& job, const uint8_t* in, int64_t count, uint8_t* out) {
  const int64_t inputs = job.inputs;
  const int64_t outputs = job.outputs;
  if (job.is_luma) {
    constexpr hn::Rebind<uint8_t, Floats> levels;
    Bytes tables[3];
    Ints weights[3];
    for (int c = 0; c < 3; ++c) {
      tables[c] = channel_table(c, inputs);
      weights[c] = hn::Set(ints, job.luma_weights[c]);
    }
    return for_each_group(
        in, inputs, count, out, 1, [&](const uint8_t* from, uint8_t* to) HWY_ATTR {
          const Bytes pixels = load_blocks(from, 4 * inputs);
          Ints sum = hn::Set(ints, 1 << (Recoloring::luma_bits - 1));
          for (int c = 0; c < 3; ++c) sum += pick(ints, pixels, tables[c]) * weights[c];
          hn::StoreU(hn::DemoteTo(levels, hn::ShiftRight<Recoloring::luma_bits>(sum)), levels, to);
        });
  }
  const Bytes table = table_of([&](int i) {
    const int64_t source = job.sources[i % outputs];
    return source < 0 ? source : i / outputs % 4 * inputs + source;
  });
  const Bytes opaque = hn::Not(pick(bytes, hn::Set(bytes, 255), table));
  for_each_group(in, inputs, count, out, outputs, [&](const uint8_t* from, uint8_t* to) HWY_ATTR {
    store_blocks(hn::Or(pick(bytes, load_blocks(from, 4 * inputs), table), opaque),
                 [&](int b) { return to + 4 * b * outputs; });
  });
}

// A block is eight pixels.
void yuv_to_rgb(const YuvRow& shared, int64_t count, uint8_t* rgb) {
  const YuvRow row = shared;  // which the stores then cannot change
  constexpr hn::Rebind<uint8_t, decltype(shorts)> levels;
  constexpr int64_t width = 2 * lanes;
  const Bytes luma = table_of([&](int i) { return i % 2 == 0 ? i / 2 * row.luma_step : -1; });
  const Bytes chroma = table_of([&](int i) { return i % 2 == 0 ? i / 4 * row.chroma_step : -1; });
  const auto times = [](Shorts x, int16_t coefficient) HWY_ATTR {
    constexpr int lift = 15 - YuvRow::coefficient_bits + YuvRow::sum_bits;
    return hn::MulFixedPoint15(hn::ShiftLeft<lift>(x), hn::Set(shorts, coefficient));
  };
  for (int64_t position = 0; position < count; position += width) {
    const int64_t x = least(position, count - width);
    const auto difference = [&](const uint8_t* plane) HWY_ATTR {
      const Bytes samples = load_blocks(plane + x / 2 * row.chroma_step, 4 * row.chroma_step);
      return pick(shorts, samples, chroma) - hn::Set(shorts, 128);
    };
    const Shorts u = difference(row.u);
    const Shorts v = difference(row.v);
    const Bytes above_black =
        hn::SaturatedSub(load_blocks(row.y + x * row.luma_step, 8 * row.luma_step),
                         hn::Set(bytes, static_cast<uint8_t>(row.black)));
    const Shorts y = times(pick(shorts, above_black, luma), row.y_gain) +
                     hn::Set(shorts, 1 << (YuvRow::sum_bits - 1));
    const auto level = [&](Shorts tint) HWY_ATTR {
      return hn::DemoteTo(levels, hn::ShiftRight<YuvRow::sum_bits>(y + tint));
    };
    hn::StoreInterleaved3(level(times(v, row.v_to_red)),
                          level(times(u, row.u_to_green) + times(v, row.v_to_green)),
                          level(times(u, row.u_to_blue)), levels, rgb + 3 * x);
  }
}

// Three vectors hold a whole number of pixels, however many channels those have.
void level_pixels(const Levelling& job, const uint8_t* in, int64_t count, float* out) {
  constexpr hn::Rebind<uint8_t, Floats> levels;
  constexpr int period = 3 * lanes;
  float scales[period];
  float biases[period];
  for (int i = 0; i < period; ++i) {
    scales[i] = job.scales[i % job.channels];
    biases[i] = job.biases[i % job.channels];
  }
  const int64_t length = count * job.channels;
  int64_t done = 0;
  for (; done + period <= length; done += period) {
    WHIMBREL_UNROLL
    for (int i = 0; i < period; i += lanes) {
      const V x = hn::ConvertTo(floats, hn::PromoteTo(ints, hn::LoadU(levels, in + done + i)));
      store(hn::MulAdd(x, load(scales + i), load(biases + i)), out + done + i);
    }
  }
  for (int i = 0; done + i < length; ++i) out[done + i] = in[done + i] * scales[i] + biases[i];
}

// One plane at a time, because stores to several, which lie a multiple of 4 KiB apart as often as
// not, compete for the same sets of the cache.
void level_planes(const Levelling& job, const uint8_t* in, int64_t count, float* out,
                  int64_t plane_stride) {
  const int64_t channels = job.channels;
  constexpr int64_t stretch = 4096;
  for (int64_t start = 0; start < count; start += stretch) {
    const int64_t end = least(start + stretch, count);
    const int64_t last_vector = least(end, count - block_bytes) - lanes;
    for (int64_t c = 0; c < channels; ++c) {
      const Bytes table = channel_table(c, channels);
      const float scale = job.scales[c];
      const float bias = job.biases[c];
      float* plane = out + c * plane_stride;
      int64_t i = start;
      for (; i <= last_vector; i += lanes) {
        const Ints x = pick(ints, load_blocks(in + i * channels, 4 * channels), table);
        store(hn::MulAdd(hn::ConvertTo(floats, x), splat(scale), splat(bias)), plane + i);
      }
      for (; i < end; ++i) plane[i] = in[i * channels + c] * scale + bias;
    }
  }
}

}  // namespace
}  // namespace pictures

extern constinit const PictureKernels picture_kernels{
    .filter_across = pictures::filter_across,
    .filter_down = pictures::filter_down,
    .sample = pictures::sample,
    .recolor = pictures::recolor,
    .yuv_to_rgb = pictures::yuv_to_rgb,
    .level_pixels = pictures::level_pixels,
    .level_planes = pictures::level_planes,
};

WHIMBREL_END_KERNELS
