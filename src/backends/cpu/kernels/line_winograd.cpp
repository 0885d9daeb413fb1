#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/kernels/tensor_entry_points.h"

WHIMBREL_BEGIN_KERNELS
namespace {

constexpr int points = LineWinograd::points;
constexpr int most_height = LineWinograd::most_height;

HWY_INLINE constexpr float node(int i) { return LineWinograd::nodes[i % 3]; }
HWY_INLINE V plus(V a, float factor, V b) { return hn::MulAdd(splat(factor), b, a); }

// A point takes the lines times the coefficients of the polynomial whose roots are the other
// points.
HWY_INLINE void input_rule(const V (&d)[points], V (&out)[points]) {
  constexpr float all_squares = node(0) * node(0) + node(1) * node(1) + node(2) * node(2);
  out[0] = plus(d[0] - d[6], all_squares, d[4] - d[2]);
  out[7] = plus(d[7] - d[1], all_squares, d[3] - d[5]);
  WHIMBREL_UNROLL
  for (int i = 0; i < 3; ++i) {
    const float b = node(i + 1) * node(i + 1);
    const float c = node(i + 2) * node(i + 2);
    const V even = plus(plus(d[6], b * c, d[2]), -b - c, d[4]);
    const V odd = plus(plus(d[5], b * c, d[1]), -b - c, d[3]);
    out[2 * i + 1] = plus(even, node(i), odd);
    out[2 * i + 2] = plus(even, -node(i), odd);
  }
}

// Line i takes each point times its i-th power. Infinity goes to the last line alone.
HWY_INLINE void output_rule(const V (&m)[points], V bias, int64_t height,
                            V (&out)[most_height][1]) {
  float powers[3] = {1, 1, 1};
  WHIMBREL_UNROLL
  for (int line = 0; line < most_height; ++line) {
    V sum = line == 0 ? m[0] + bias : line + 1 == height ? m[7] + bias : bias;
    WHIMBREL_UNROLL
    for (int i = 0; i < 3; ++i) {
      const V pair = line % 2 == 0 ? m[2 * i + 1] + m[2 * i + 2] : m[2 * i + 1] - m[2 * i + 2];
      sum = powers[i] == 1 ? sum + pair : plus(sum, powers[i], pair);
      powers[i] *= node(i);
    }
    out[line][0] = sum;
  }
}

}  // namespace

HWY_FLATTEN void line_winograd_input(const LineWinograd::Input& given, Planes planes) {
  const LineWinograd::Input job = given;
  for (int64_t tile = 0; tile < job.tiles; ++tile, planes.data += planes.row_stride) {
    for (int64_t i = 0; i < job.length; i += lanes) {
      const int64_t count = least(lanes, job.length - i);
      V lines[points];
      V results[points];
      WHIMBREL_UNROLL
      for (int p = 0; p < points; ++p)
        lines[p] = load(job.first + tile * job.tile_stride + p * job.line_stride + i, count);
      input_rule(lines, results);
      WHIMBREL_UNROLL
      for (int p = 0; p < points; ++p)
        store(results[p], planes.data + p * planes.plane_stride + i, count);
    }
  }
}

HWY_FLATTEN void line_winograd_output(const LineWinograd::Output& given, Interval rows,
                                      Interval columns, Planes planes) {
  const LineWinograd::Output job = given;
  const Ending ending(*job.epilogue, job.data);
  int64_t position = rows.begin % job.line_pixels;
  int64_t tile = rows.begin / job.line_pixels % job.tiles;
  int64_t picture = rows.begin / job.line_pixels / job.tiles;
  for (int64_t row = rows.begin; row < rows.end; ++row, planes.data += planes.row_stride) {
    const int64_t pixel = tile * job.height * job.line_pixels + position;
    const int64_t lines =
        tile + 1 < job.tiles ? job.height : divide_up(job.pixels - pixel, job.line_pixels);
    for (int64_t c = columns.begin; c < columns.end; c += lanes) {
      const int64_t count = least(lanes, columns.end - c);
      const Block<most_height, 1> block{(picture * job.pixels + pixel) * job.channels + c,
                                        job.line_pixels * job.channels, count, lines};
      V sums[points];
      V results[most_height][1];
      WHIMBREL_UNROLL
      for (int p = 0; p < points; ++p)
        sums[p] = load(planes.data + p * planes.plane_stride + (c - columns.begin), count);
      output_rule(sums, bias_at(*job.epilogue, c, count), job.height, results);
      block.finish(results, ending);
    }
    if (++position < job.line_pixels) continue;
    position = 0;
    if (++tile < job.tiles) continue;
    tile = 0;
    ++picture;
  }
}

WHIMBREL_END_KERNELS
