#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/winograd_rules.h"

WHIMBREL_BEGIN_KERNELS
namespace {

// These keep every constant of the input and output rules exact, and the rounding errors small.
struct Points {
  static constexpr float p = 0.75F;
  static constexpr float q = 1.5F;

  HWY_INLINE static V times(float factor, V b) { return splat(factor) * b; }
  HWY_INLINE static V plus(V a, float factor, V b) { return hn::MulAdd(splat(factor), b, a); }
};

// In pixels. A tile reads and writes too many lines at once for the CPU to foresee them.
constexpr int64_t ahead = 2 * tile;

// The kernel's polynomial at each point, over that point's distances to the other points.
HWY_INLINE void weight_rule(const V (&g)[3], V (&out)[6]) {
  constexpr float p = Points::p;
  constexpr float q = Points::q;
  const auto at = [&](float x, float other) HWY_ATTR {
    return Points::plus(Points::plus(g[0], x * x, g[2]), x, g[1]) /
           splat(2 * x * x * (x * x - other * other));
  };
  out[0] = g[0] / splat(p * p * q * q);
  out[1] = at(p, q);
  out[2] = at(-p, q);
  out[3] = at(q, p);
  out[4] = at(-q, p);
  out[5] = g[2];
}

}  // namespace

HWY_FLATTEN void winograd_weights(const float* taps, int64_t size, float* points) {
  for (int64_t i = 0; i < size; i += lanes) {
    transform(
        weight_rule,
        [&](int row, int column) HWY_ATTR { return load(taps + (row * 3 + column) * size + i); },
        PlaneWriter{points + i, size});
  }
}

// Rows of the planes are padded to whole vectors.
HWY_FLATTEN void winograd_input(const Winograd& job, Interval tiles, Planes planes) {
  const int64_t channels = job.window.channels;
  for (int64_t index = tiles.begin; index < tiles.end; ++index, planes.data += planes.row_stride) {
    const float* pixels[side][side];
    TilePlace(job.window, index).find_inputs(job.window, job.input, pixels);
    for (int64_t c = 0; c < channels; c += lanes) {
      const int64_t count = least(lanes, channels - c);
      transform(
          Rules<Points>::input<V>,
          [&](int row, int column) HWY_ATTR {
            if (pixels[row][column] == nullptr) return zero();
            if (column >= side - tile)
              __builtin_prefetch(pixels[row][column] + c + ahead * channels);
            return load(pixels[row][column] + c, count);
          },
          PlaneWriter{planes.data + c, planes.plane_stride});
    }
  }
}

HWY_FLATTEN void winograd_output(const Winograd& job, Interval tiles, Interval columns,
                                 Planes planes) {
  const int64_t line_step = job.window.y.dilation * job.window.x.output;
  const int64_t step = job.window.x.dilation;
  const int64_t channels = job.output_channels;
  for (int64_t index = tiles.begin; index < tiles.end; ++index, planes.data += planes.row_stride) {
    const TilePlace place(job.window, index);
    for (int64_t c = columns.begin; c < columns.end; c += lanes) {
      const int64_t count = least(lanes, columns.end - c);
      const V bias = bias_at(*job.epilogue, c, count);
      transform(Rules<Points>::output<V>,
                PlaneReader<Floats>{planes.data + (c - columns.begin), planes.plane_stride},
                [&](int row, const V(&line)[tile]) HWY_ATTR {
                  if (row >= place.down) return;
                  V sums[tile][1];
                  for (int i = 0; i < tile; ++i) sums[i][0] = line[i] + bias;
                  const Block<tile, 1> block{(place.pixel + row * line_step) * channels + c,
                                             step * channels, count, place.across};
                  block.prefetch(job.output + ahead * channels);
                  block.finish(sums, {*job.epilogue, job.output});
                });
    }
    const int64_t run = step == 1 ? place.across : 1;
    for (int64_t row = 0; row < place.down && job.epilogue->program != nullptr; ++row) {
      for (int64_t i = 0; i < place.across; i += run) {
        const int64_t first = place.pixel + row * line_step + i * step;
        run_program(*job.epilogue, job.output, channels, {first, first + run}, columns);
      }
    }
  }
}

WHIMBREL_END_KERNELS
