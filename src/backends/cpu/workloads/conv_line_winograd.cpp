// Winograd's method along the first spatial axis that the kernel spans, for any rank and kernel.
//
// The taps along that axis are dealt into phases of a few each, which lie a stride apart and so
// make a convolution of stride 1. Each point is then a direct convolution along the other axes,
// summed over the phases. Under a dilation, that many lines count as one.

#include <algorithm>
#include <cmath>
#include <vector>

#include "backends/cpu/kernels/tensors.h"
#include "backends/cpu/workloads/conv_windows.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

constexpr int64_t points = LineWinograd::points;

struct Phase {
  int64_t first_tap;
  int64_t taps;
};

struct Phasing {
  Phasing(const Conv& conv, const Extents& weights) {
    while (axis + 3 < weights.size() && weights[axis + 2] == 1) ++axis;
    kernel = weights[axis + 2];
    stride = conv.strides.empty() ? 1 : conv.strides[axis];
    dilation = conv.dilations.empty() ? 1 : conv.dilations[axis];
    tap_depth = weights[1] * weights.product(axis + 3);
    for (const int64_t taps : {3, 4, 5}) {
      const std::vector<Phase> dealt = deal(taps);
      const int64_t lines = points + 1 - taps;
      if (!phases.empty() && std::ssize(dealt) * height >= std::ssize(phases) * lines) continue;
      phases = dealt;
      height = lines;
    }
    whole_phases = std::ranges::count(phases, points + 1 - height, &Phase::taps);
  }

  // The whole ones come first.
  std::vector<Phase> deal(int64_t taps) const {
    std::vector<Phase> dealt;
    for (int64_t start = 0; start < kernel; start += taps * stride) {
      for (int64_t first = start; first < std::min(start + stride, kernel); ++first)
        dealt.push_back({first, std::min(taps, ceil_div(kernel - first, stride))});
    }
    return dealt;
  }

  // At infinity a phase is its last tap, which a short one lacks.
  int64_t phases_at(int64_t point) const {
    return point + 1 < points ? std::ssize(phases) : whole_phases;
  }
  int64_t depth() const { return std::ssize(phases) * tap_depth; }

  size_t axis = 0;  // among the spatial ones
  int64_t kernel, stride, dilation;
  int64_t tap_depth;  // the weights of one filter for each tap along the axis
  int64_t height = 0;
  std::vector<Phase> phases;
  int64_t whole_phases;
};

// What a tap adds to a point: its power there, over that point's distances to the other points.
float share_of(int64_t point, int64_t tap, int64_t last_tap) {
  if (point == 0 || point == points - 1) return tap == (point == 0 ? 0 : last_tap) ? 1 : 0;
  const auto node = [&](int64_t i) { return LineWinograd::nodes[((point - 1) / 2 + i) % 3]; };
  const float x = point % 2 == 1 ? node(0) : -node(0);
  float share = 1 / (2 * x * x * (x * x - node(1) * node(1)) * (x * x - node(2) * node(2)));
  for (int64_t i = 0; i < tap; ++i) share *= x;
  return share;
}

class LineWinogradTask final : public ConvTask {
 public:
  LineWinogradTask(const Phasing& phasing, size_t axis, const ConvPlan& plan)
      : kernels_(plan.machine.kernels),
        phasing_(phasing),
        epilogue_(plan.epilogue),
        padded_(in_whole_tiles(plan.geometry, axis), plan.filters),
        line_floats_(phasing.dilation * padded_.padded().product(axis + 2)),
        picture_floats_(padded_.padded().product(axis + 1)),
        padding_(plan.machine, padded_),
        output_(output_of(plan, axis)),
        tiles_(padded_.padded().product(0, axis + 1) * output_.tiles),
        transformed_(transformed(plan.geometry, axis), plan.filters) {
    transformed_.describe(gemm_);
    const WindowAxis x = transformed(plan.geometry, axis).axes[2];
    gemm_.run_length = plan.filters.inputs * taps_per_run(1, x.kernel, x.dilation);
    reach_ = gemm_.run_offsets[ceil_div(phasing.tap_depth, gemm_.run_length) - 1] +
             std::min(gemm_.run_length, phasing.tap_depth);
    cut_into_blocks(plan.machine);
    scratch_floats = padding_.floats() + plan.machine.threads * thread_floats_;
    overwritable = epilogue_.overwritable();
  }

  void run(const Call& call, Packed weights, float* scratch) const override {
    const float* input = padding_.run(call, scratch);
    const Epilogue epilogue = epilogue_.bind(call, output_.channels);
    LineWinograd::Output output = output_;
    output.data = call.out[0].data<float>();
    output.epilogue = &epilogue;
    const int64_t pieces = by_tiles_.size() * by_pixels_.size() * by_columns_.size();
    call.threads.for_each(pieces, [&](int64_t piece, int thread) {
      const int64_t block = piece / by_columns_.size();
      const Interval tiles = by_tiles_[block / by_pixels_.size()];
      const Interval pixels = by_pixels_[block % by_pixels_.size()];
      const Interval columns = by_columns_[piece % by_columns_.size()];
      float* own = scratch + padding_.floats() + thread * thread_floats_;
      transform(input, tiles, pixels, own);
      multiply(weights.data, output, tiles, pixels, columns, own);
      if (epilogue.program != nullptr) run_program(output, tiles, pixels, columns);
    });
  }

 private:
  int64_t tiles_along(const WindowAxis& along) const {
    return ceil_div(along.output, phasing_.height * phasing_.dilation);
  }

  Geometry in_whole_tiles(Geometry geometry, size_t axis) const {
    WindowAxis& along = geometry.axes[axis];
    const int64_t last_line = (tiles_along(along) - 1) * phasing_.height + points - 1;
    const int64_t lines = last_line * phasing_.stride + phasing_.phases.back().first_tap + 1;
    along.pad_end = std::max<int64_t>(lines * phasing_.dilation - along.pad_begin - along.input, 0);
    return geometry;
  }

  LineWinograd::Output output_of(const ConvPlan& plan, size_t axis) const {
    const auto& axes = plan.geometry.axes;
    int64_t pixels = 1;
    for (size_t i = axis + 1; i < axes.size(); ++i) pixels *= axes[i].output;
    return {phasing_.height, phasing_.dilation * pixels, tiles_along(axes[axis]),
            axes[axis].output * pixels, plan.filters.outputs};
  }

  // The convolution of one point, in which each tile is a picture with a line for each phase.
  Geometry transformed(Geometry geometry, size_t axis) const {
    const int64_t phases = std::ssize(phasing_.phases);
    const int64_t dilation = phasing_.dilation;
    geometry.batch = tiles_;
    std::fill_n(geometry.axes.begin(), axis, WindowAxis());
    geometry.axes[axis] = {phases * dilation, dilation, phases, 1, dilation};
    return geometry;
  }

  // A block is some whole tiles, or some pixels of one.
  void cut_into_blocks(const Machine& machine) {
    const int64_t weights = points * packed_size(kernels_, phasing_.depth(), output_.channels);
    const int64_t rows = tiles_ * output_.line_pixels;
    const int64_t threads = machine.threads_for(rows * weights / kernels_.lanes);
    // Short blocks keep the planes near, but weights that are not in L2 must pay for their trip.
    const int64_t usual_rows = weights <= 160 * 1024 ? 60 : 120;
    const int64_t blocks = ceil_div(rows, usual_rows);
    const int64_t wanted = rows >= 24 * threads ? round_up(blocks, threads) : blocks;
    by_tiles_ = {tiles_, wanted};
    by_pixels_ = {output_.line_pixels, ceil_div(wanted, tiles_), kernels_.tile_rows};
    by_columns_ = {output_.channels, ceil_div(threads, by_tiles_.size() * by_pixels_.size()),
                   kernels_.panel_width};

    int64_t span = 0;
    for (int64_t i = 0; i < by_pixels_.size(); ++i) span = std::max(span, span_of(by_pixels_[i]));
    // One more line keeps the planes from falling on the same cache sets.
    const auto plane = [](int64_t floats) { return round_up(floats, 2 * max_lanes) + max_lanes; };
    input_plane_ =
        plane((by_tiles_.longest() * std::ssize(phasing_.phases) - 1) * line_floats_ + span);
    sum_plane_ = plane(by_tiles_.longest() * std::min(by_pixels_.longest(), output_.line_pixels) *
                       kernels_.panel_width);
    thread_floats_ = points * (input_plane_ + sum_plane_);
  }

  // Where in a line the window of this pixel starts.
  int64_t start_of(int64_t pixel) const {
    return offset_of(index_at(pixel, Extents(gemm_.row_extents)), Extents(gemm_.row_strides));
  }
  int64_t span_of(Interval pixels) const {
    return start_of(pixels.end - 1) + reach_ - start_of(pixels.begin);
  }

  void transform(const float* input, Interval tiles, Interval pixels, float* planes) const {
    const int64_t line_stride = phasing_.stride * line_floats_;
    const int64_t tile_stride = phasing_.height * line_stride;
    const int64_t row_stride = std::ssize(phasing_.phases) * line_floats_;
    input += start_of(pixels.begin);
    for (int64_t tile = tiles.begin, count = 0; tile < tiles.end; tile += count) {
      const int64_t nth = tile % output_.tiles;
      const float* first = input + tile / output_.tiles * picture_floats_ + nth * tile_stride;
      float* to = planes + (tile - tiles.begin) * row_stride;
      count = std::min(tiles.end - tile, output_.tiles - nth);
      for (const Phase& phase : phasing_.phases) {
        kernels_.tensors->line_winograd_input({first + phase.first_tap * line_floats_, line_stride,
                                               span_of(pixels), count, tile_stride},
                                              {to, row_stride, input_plane_});
        to += line_floats_;
      }
    }
  }

  void multiply(const float* weights, const LineWinograd::Output& output, Interval tiles,
                Interval pixels, Interval columns, float* planes) const {
    const int64_t first_row = tiles.begin * output.line_pixels;
    const Interval rows{pixels.begin,
                        (tiles.end - 1) * output.line_pixels + pixels.end - first_row};
    const float* inputs = planes - start_of(pixels.begin);
    float* sums = planes + points * input_plane_;
    Gemm gemm = gemm_;
    for (int64_t column = columns.begin; column < columns.end; column += kernels_.panel_width) {
      const int64_t end = std::min(column + kernels_.panel_width, columns.end);
      gemm.c_stride = gemm.columns = round_up(end - column, kernels_.lanes);
      for (int64_t point = 0; point < points; ++point) {
        gemm.a = inputs + point * input_plane_;
        gemm.depth = phasing_.phases_at(point) * phasing_.tap_depth;
        gemm.b = weights + phasing_.depth() * (points * column + point * gemm.columns);
        gemm.c = sums + point * sum_plane_ - rows.begin * gemm.c_stride;
        kernels_.gemm(gemm, rows, {0, gemm.columns});
      }
      kernels_.tensors->line_winograd_output(output, {first_row + rows.begin, first_row + rows.end},
                                             {column, end}, {sums, gemm.c_stride, sum_plane_});
    }
  }

  void run_program(const LineWinograd::Output& output, Interval tiles, Interval pixels,
                   Interval columns) const {
    const auto pixel_at = [&](int64_t tile, int64_t within) {
      const int64_t top = tile % output.tiles * output.height * output.line_pixels;
      return tile / output.tiles * output.pixels + std::min(top + within, output.pixels);
    };
    const auto run_rows = [&](int64_t begin, int64_t end) {
      const Epilogue& rest = *output.epilogue;
      kernels_.elementwise(*rest.program, rest.operands, rest.operand_count, output.data,
                           output.channels, {begin, end}, columns);
    };
    if (by_pixels_.size() == 1) return run_rows(pixel_at(tiles.begin, 0), pixel_at(tiles.end, 0));
    for (int64_t at = 0; at < output.height * output.line_pixels; at += output.line_pixels)
      run_rows(pixel_at(tiles.begin, at + pixels.begin), pixel_at(tiles.begin, at + pixels.end));
  }

  const Kernels& kernels_;
  const Phasing& phasing_;
  const EpilogueRecipe& epilogue_;
  ConvWindows padded_;
  int64_t line_floats_;
  int64_t picture_floats_;
  FloatPadding padding_;
  LineWinograd::Output output_;
  int64_t tiles_;  // of all pictures
  ConvWindows transformed_;
  Gemm gemm_;
  int64_t reach_;  // of a window, in one line
  Partition by_tiles_, by_pixels_, by_columns_;
  int64_t input_plane_ = 0;
  int64_t sum_plane_ = 0;
  int64_t thread_floats_ = 0;
};

// Weights lie as [panel][point][phase].
class LineWinogradConv final : public ConvAlgorithm {
 public:
  LineWinogradConv(const Kernels& kernels, const Conv& conv, const Filters& filters,
                   const Extents& weights)
      : kernels_(kernels),
        filters_(filters),
        phasing_(conv, weights),
        axis_(phasing_.axis + 5 - weights.size()) {}

  std::string name() const override { return "winograd along one axis"; }
  int64_t packed_floats() const override {
    return points * packed_size(kernels_, phasing_.depth(), filters_.outputs);
  }
  int64_t spare_floats() const override { return 2 * panel_floats(); }

  void pack(const float* weights, float* spare, float* packed) const override {
    for (int64_t first = 0; first < filters_.outputs; first += kernels_.panel_width) {
      const int64_t count = std::min<int64_t>(kernels_.panel_width, filters_.outputs - first);
      float* taps = spare + panel_floats();
      pack_filters(kernels_, filters_, 1, weights + first * filters_.inputs * filters_.taps, count,
                   spare, taps);
      evaluate(taps, packed_size(kernels_, phasing_.tap_depth, count),
               packed + points * phasing_.depth() * first);
    }
  }

  std::unique_ptr<ConvTask> plan(const ConvPlan& plan) const override {
    return std::make_unique<LineWinogradTask>(phasing_, axis_, plan);
  }

 private:
  int64_t panel_floats() const { return filters_.taps * filters_.inputs * kernels_.panel_width; }

  // Each tap along the axis is `length` floats.
  void evaluate(const float* taps, int64_t length, float* to) const {
    std::vector<Blend::Tap> terms;
    std::vector<int64_t> starts{0};
    for (int64_t point = 0; point < points; ++point) {
      for (const auto [first_tap, count] : phasing_.phases) {
        for (int64_t i = 0; i < count; ++i) {
          terms.push_back({(first_tap + i * phasing_.stride) * length,
                           share_of(point, i, points - phasing_.height)});
        }
        if (count == 1) terms.push_back({first_tap * length, 0});  // a lone term would be copied
        starts.push_back(std::ssize(terms));
      }
    }
    kernels_.blend({terms.data(), starts.data(), length, 0}, taps, {0, std::ssize(starts) - 1}, to);
  }

  const Kernels& kernels_;
  Filters filters_;
  Phasing phasing_;
  size_t axis_;  // of a Geometry
};

}  // namespace

bool suits_line_winograd(const Conv& conv, const Extents& weights) {
  if (conv.groups != 1 || weights.product(2) < 3) return false;
  const Phasing phasing(conv, weights);
  const size_t rank = weights.size() - 2;
  // The axes before it must be no more than a batch.
  for (size_t axis = 0; axis < phasing.axis; ++axis) {
    if (!conv.strides.empty() && conv.strides[axis] > 1) return false;
    if (!conv.pads.empty() && conv.pads[axis] + conv.pads[rank + axis] > 0) return false;
  }
  // A shallow one may be the Fourier transform of a signal, whose silence must stay clean.
  return phasing.tap_depth >= 16 && phasing.kernel >= 3 * phasing.stride &&
         (phasing.stride == 1 || phasing.dilation == 1);
}

double line_winograd_share(int64_t lanes, const Conv& conv, const Extents& weights,
                           const Extents& output) {
  const Phasing phasing(conv, weights);
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double lines = real(output[phasing.axis + 1]);
  const double pixels = real(output.product(0, output.size() - 1));
  const double tile_lines = real(phasing.height * phasing.dilation);
  const double rows = pixels / lines * std::ceil(lines / tile_lines) * real(phasing.dilation);
  // Times are in vector multiply-adds, as for the square tiles.
  const double outputs = real(ceil_div(weights[0], lanes));
  const double inputs = real(ceil_div(weights[1], lanes) * std::ssize(phasing.phases));
  const double products = real(points * phasing.depth()) * outputs * std::max(rows, real(lanes));
  const double transforms = real(8 * points) * rows * (inputs + outputs);
  // A narrow direct product wastes at most half a vector.
  return (products + transforms) /
         (real(phasing.kernel * phasing.tap_depth) * real(ceil_div(2 * weights[0], lanes)) / 2 *
          std::max(pixels, real(lanes)));
}

std::unique_ptr<ConvAlgorithm> line_winograd_conv(const Kernels& kernels, const Conv& conv,
                                                  const Filters& filters, const Extents& weights) {
  return std::make_unique<LineWinogradConv>(kernels, conv, filters, weights);
}

}  // namespace whimbrel::cpu
