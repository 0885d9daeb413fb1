// Winograd's transforms on integers, for CPUs that multiply 16-bit numbers. They are exact.
//
// With p = 1 and q = 2, transformed data is at most 100 * 255. The weights' rule divides by 4, -6,
// -6, 24, 24 and 1; times 24 that leaves 6, -4, -4, 1, 1 and 24, whose odd parts go into the
// weights, at most 49 * 255, and the rest into the sums. Those wrap at 32 bits and come out 24 * 24
// times too large, which leaves 26 bits.

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/integer/words.h"
#include "backends/cpu/kernels/winograd_rules.h"

WHIMBREL_BEGIN_KERNELS
namespace {

using S = hn::Vec<Shorts>;

// Every factor is a power of two, or the negative of one.
struct Points {
  static constexpr int p = 1;
  static constexpr int q = 2;

  template <class Vector>
  HWY_INLINE static Vector times(int factor, Vector b) {
    return factor == 4 ? hn::ShiftLeft<2>(b) : factor == 2 ? b + b : b;
  }
  template <class Vector>
  HWY_INLINE static Vector plus(Vector a, int factor, Vector b) {
    return factor < 0 ? a - times(-factor, b) : a + times(factor, b);
  }
};

HWY_INLINE void weight_rule(const S (&g)[3], S (&out)[side]) {
  const S even_q = Points::plus(g[0], 4, g[2]);
  out[0] = g[0] + g[0] + g[0];
  out[1] = hn::Neg(g[0] + g[2] + g[1]);
  out[2] = g[1] - g[0] - g[2];
  out[3] = Points::plus(even_q, 2, g[1]);
  out[4] = Points::plus(even_q, -2, g[1]);
  out[5] = g[2] + g[2] + g[2];
}

HWY_INLINE void output_rule(const W (&m)[side], W (&out)[tile]) {
  Rules<Points>::output<W>({m[0] + m[0], hn::ShiftLeft<2>(m[1]), hn::ShiftLeft<2>(m[2]), m[3], m[4],
                            hn::ShiftLeft<3>(m[5])},
                           out);
}

// Calls `write(pixel, c, count, sums, scale)` for each line of a tile and vector of channels.
template <class Write>
HWY_INLINE void for_each_line(const IntegerWinograd& job, const TilePlace& place, Interval columns,
                              Planes planes, const Write& write) {
  const W ninth = hn::Set(words, 0x38e38e39);  // times 9, it wraps to 1
  for (int64_t c = columns.begin; c < columns.end; c += lanes) {
    const int64_t count = least(lanes, columns.end - c);
    const W bias = load(job.bias + c);
    const V scale = job.scales != nullptr ? load(job.scales + c, count) : splat(job.scale);
    transform(output_rule,
              PlaneReader<Words>{planes.data + (c - columns.begin), planes.plane_stride},
              [&](int row, const W(&line)[tile]) HWY_ATTR {
                if (row >= place.down) return;
                W sums[tile];
                WHIMBREL_UNROLL
                for (int i = 0; i < tile; ++i) sums[i] = hn::ShiftRight<6>(line[i] * ninth) + bias;
                write(place.pixel + row * job.window.x.output, c, count, sums, scale);
              });
  }
}

HWY_INLINE void write_bytes(const IntegerWinograd& job, const TilePlace& place, Interval columns,
                            Planes planes) {
  static_assert(tile == 4, "a line of a tile fills a vector of bytes");
  const Narrower narrow(job.narrowing);
  const int64_t channels = job.output_channels;
  for_each_line(job, place, columns, planes,
                [&](int64_t pixel, int64_t c, int64_t count, const W(&sums)[tile], V scale)
                    HWY_ATTR {
                      const B line = narrow(scaled(sums[0], scale), scaled(sums[1], scale),
                                            scaled(sums[2], scale), scaled(sums[3], scale));
                      store_rows<tile>(bytes, line, place.across, job.output + pixel * channels + c,
                                       channels, count);
                    });
}

HWY_INLINE void write_floats(const IntegerWinograd& job, const TilePlace& place, Interval columns,
                             Planes planes) {
  const Epilogue& rest = job.to_floats->floats;
  const float* row_scales = job.to_floats->row_scales;
  const int64_t channels = job.output_channels;
  auto* output = reinterpret_cast<float*>(job.output);
  for_each_line(
      job, place, columns, planes,
      [&](int64_t pixel, int64_t c, int64_t count, const W(&sums)[tile], V scale) HWY_ATTR {
        const V bias = bias_at(rest, c, count);
        V results[tile][1];
        WHIMBREL_UNROLL
        for (int i = 0; i < tile; ++i) {
          const bool has_own = row_scales != nullptr && i < place.across;
          results[i][0] = hn::MulAdd(hn::ConvertTo(floats, sums[i]),
                                     has_own ? scale * splat(row_scales[pixel + i]) : scale, bias);
        }
        const Block<tile, 1> block{pixel * channels + c, channels, count, place.across};
        block.finish(results, {rest, output});
      });
  for (int64_t row = 0; row < place.down && rest.program != nullptr; ++row) {
    const int64_t first = place.pixel + row * job.window.x.output;
    job.to_floats->elementwise(*rest.program, rest.operands, rest.operand_count, output, channels,
                               {first, first + place.across}, columns);
  }
}

}  // namespace

HWY_FLATTEN void winograd_weights(const int32_t* taps, int64_t size, int32_t* points) {
  for (int64_t i = 0; i < size; i += lanes) {
    transform(
        weight_rule,
        [&](int row, int column)
            HWY_ATTR { return hn::BitCast(shorts, load(taps + (row * 3 + column) * size + i)); },
        PlaneWriter{reinterpret_cast<float*>(points) + i, size});
  }
}

HWY_FLATTEN void winograd_input(const IntegerWinograd& job, Interval tiles, Planes planes) {
  const hn::Rebind<uint8_t, Shorts> halves;
  const int64_t channels = job.window.channels;
  const auto flip = hn::Set(halves, job.flip);
  const S zero_point = hn::Set(shorts, job.zero_point);
  for (int64_t index = tiles.begin; index < tiles.end; ++index, planes.data += planes.row_stride) {
    const uint8_t* pixels[side][side];
    TilePlace(job.window, index).find_inputs(job.window, job.input, pixels);
    for (int64_t next = 0; next < channels; next += 2 * lanes) {
      const int64_t c = least(next, channels - 2 * lanes);
      transform(
          Rules<Points>::input<S>,
          [&](int row, int column) HWY_ATTR {
            if (pixels[row][column] == nullptr) return hn::Zero(shorts);
            return hn::PromoteTo(shorts, hn::LoadU(halves, pixels[row][column] + c) ^ flip) -
                   zero_point;
          },
          PlaneWriter{planes.data + c / 2, planes.plane_stride});
    }
  }
}

HWY_FLATTEN void winograd_output(const IntegerWinograd& job, Interval tiles, Interval columns,
                                 Planes planes) {
  for (int64_t index = tiles.begin; index < tiles.end; ++index, planes.data += planes.row_stride) {
    const TilePlace place(job.window, index);
    if (job.to_floats != nullptr) {
      write_floats(job, place, columns, planes);
    } else {
      write_bytes(job, place, columns, planes);
    }
  }
}

WHIMBREL_END_KERNELS
