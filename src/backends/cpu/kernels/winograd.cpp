// The three transforms of Winograd's F(4,3), with channels across the lanes. Each is a
// one-dimensional rule applied to columns and then to rows.
//
// It evaluates at 0, ±p, ±q and infinity, with p = 3/4 and q = 3/2, which keeps every constant of
// the input and output rules exact.

#include "backends/cpu/kernels/epilogue.h"

WHIMBREL_BEGIN_KERNELS
namespace {

constexpr int tile = Winograd::tile;
constexpr int side = tile + 2;
constexpr float p = 0.75F;
constexpr float q = 1.5F;

HWY_INLINE V plus(V a, float factor, V b) { return hn::MulAdd(splat(factor), b, a); }

// The kernel's polynomial at each point, over that point's distances to the other points.
HWY_INLINE void weight_rule(const V (&g)[3], V (&out)[6]) {
  const auto at = [&](float x, float other) HWY_ATTR {
    return plus(plus(g[0], x * x, g[2]), x, g[1]) / splat(2 * x * x * (x * x - other * other));
  };
  out[0] = g[0] / splat(p * p * q * q);
  out[1] = at(p, q);
  out[2] = at(-p, q);
  out[3] = at(q, p);
  out[4] = at(-q, p);
  out[5] = g[2];
}

HWY_INLINE void input_rule(const V (&d)[6], V (&out)[6]) {
  const V even_p = plus(d[4], -q * q, d[2]);
  const V odd_p = plus(d[3], -q * q, d[1]);
  const V even_q = plus(d[4], -p * p, d[2]);
  const V odd_q = plus(d[3], -p * p, d[1]);
  out[0] = plus(even_p, -p * p, plus(d[2], -q * q, d[0]));
  out[1] = plus(even_p, p, odd_p);
  out[2] = plus(even_p, -p, odd_p);
  out[3] = plus(even_q, q, odd_q);
  out[4] = plus(even_q, -q, odd_q);
  out[5] = plus(plus(d[5], -q * q, d[3]), -p * p, odd_p);
}

HWY_INLINE void output_rule(const V (&m)[6], V (&out)[4]) {
  const V even_p = m[1] + m[2];
  const V odd_p = (m[1] - m[2]) * splat(p);
  const V even_q = m[3] + m[4];
  const V odd_q = (m[3] - m[4]) * splat(q);
  out[0] = m[0] + even_p + even_q;
  out[1] = odd_p + odd_q;
  out[2] = plus(even_p * splat(p * p), q * q, even_q);
  out[3] = plus(plus(m[5], p * p, odd_p), q * q, odd_q);
}

// Applies a rule to a square: `read(row, column)` gives it, and `write(row, vectors)` takes it.
template <int from, int to, void (*rule)(const V (&)[from], V (&)[to]), class Read, class Write>
HWY_INLINE void transform(const Read& read, const Write& write) {
  V half[to][from];
  WHIMBREL_UNROLL
  for (int column = 0; column < from; ++column) {
    V in[from];
    V out[to];
    WHIMBREL_UNROLL
    for (int row = 0; row < from; ++row) in[row] = read(row, column);
    rule(in, out);
    WHIMBREL_UNROLL
    for (int row = 0; row < to; ++row) half[row][column] = out[row];
  }
  WHIMBREL_UNROLL
  for (int row = 0; row < to; ++row) {
    V out[to];
    rule(half[row], out);
    write(row, out);
  }
}

// The first output of a tile.
struct Corner {
  int64_t picture, y, x;
};

Corner corner_of(const Window2D& window, int64_t index) {
  const int64_t across = divide_up(window.x.output, tile);
  const int64_t down = divide_up(window.y.output, tile);
  return {index / across / down, index / across % down * tile, index % across * tile};
}

// Writes the rows of a transformed tile to one plane after another.
struct PlaneWriter {
  mutable float* to;
  int64_t plane_stride;

  HWY_INLINE void operator()(int /*row*/, const V (&points)[side]) const {
    WHIMBREL_UNROLL
    for (int i = 0; i < side; ++i, to += plane_stride) {
      make_opaque(to);
      store(points[i], to);
    }
  }
};

}  // namespace

HWY_FLATTEN void winograd_weights(const float* taps, int64_t size, float* points) {
  for (int64_t i = 0; i < size; i += lanes) {
    transform<3, side, weight_rule>(
        [&](int row, int column) HWY_ATTR { return load(taps + (row * 3 + column) * size + i); },
        PlaneWriter{points + i, size});
  }
}

// Rows of the planes are padded to whole vectors.
HWY_FLATTEN void winograd_input(const Winograd& job, Interval tiles, Planes planes) {
  const auto [y, x, channels] = job.window;
  for (int64_t index = tiles.begin; index < tiles.end; ++index, planes.data += planes.row_stride) {
    const Corner corner = corner_of(job.window, index);
    const int64_t top = corner.y - y.pad_begin;
    const int64_t left = corner.x - x.pad_begin;
    const float* pixels[side][side];
    for (int row = 0; row < side; ++row) {
      for (int column = 0; column < side; ++column) {
        const bool is_inside =
            static_cast<uint64_t>(top + row) < static_cast<uint64_t>(y.input) &&
            static_cast<uint64_t>(left + column) < static_cast<uint64_t>(x.input);
        const int64_t pixel = (corner.picture * y.input + top + row) * x.input + left + column;
        pixels[row][column] = is_inside ? job.input + pixel * channels : nullptr;
      }
    }
    for (int64_t c = 0; c < channels; c += lanes) {
      const int64_t count = least(lanes, channels - c);
      transform<side, side, input_rule>(
          [&](int row, int column) HWY_ATTR {
            return pixels[row][column] != nullptr ? load(pixels[row][column] + c, count) : zero();
          },
          PlaneWriter{planes.data + c, planes.plane_stride});
    }
  }
}

HWY_FLATTEN void winograd_output(const Winograd& job, Interval tiles, Interval columns,
                                 Planes planes) {
  const int64_t width = job.window.x.output;
  const int64_t height = job.window.y.output;
  const int64_t channels = job.output_channels;
  for (int64_t index = tiles.begin; index < tiles.end; ++index, planes.data += planes.row_stride) {
    const Corner corner = corner_of(job.window, index);
    const int64_t down = least(tile, height - corner.y);
    const int64_t across = least(tile, width - corner.x);
    const int64_t pixel = (corner.picture * height + corner.y) * width + corner.x;
    for (int64_t c = columns.begin; c < columns.end; c += lanes) {
      const int64_t count = least(lanes, columns.end - c);
      const V bias = bias_at(*job.epilogue, c, count);
      const float* from = nullptr;
      transform<side, tile, output_rule>(
          [&](int row, int column) HWY_ATTR {
            from = row > 0 ? from + side * planes.plane_stride
                           : planes.data + column * planes.plane_stride + (c - columns.begin);
            make_opaque(from);
            return load(from);
          },
          [&](int row, const V(&line)[tile]) HWY_ATTR {
            if (row >= down) return;
            V sums[tile][1];
            for (int i = 0; i < tile; ++i) sums[i][0] = line[i] + bias;
            const Block<tile, 1> block{(pixel + row * width) * channels + c, channels, count,
                                       across};
            block.finish(sums, *job.epilogue, job.output);
          });
    }
    for (int64_t first = pixel; first < pixel + down * width; first += width) {
      run_program(*job.epilogue, job.output, channels, {first, first + across}, columns);
    }
  }
}

WHIMBREL_END_KERNELS
