#include "backends/cpu/workloads/winograd_schedule.h"

#include <algorithm>

#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

constexpr int64_t points = Winograd::points;

Planes at(Planes planes, float* data, int64_t row = 0) {
  planes.data = data + row * planes.row_stride;
  return planes;
}

}  // namespace

WinogradSchedule::WinogradSchedule(const Machine& machine, const Geometry& geometry, int64_t depth,
                                   int64_t outputs)
    : lanes_(machine.kernels.lanes), depth_(depth) {
  const auto& [z, y, x] = geometry.axes;
  const int64_t tiles = geometry.batch * Winograd::tiles_along(y.output, y.dilation) *
                        Winograd::tiles_along(x.output, x.dilation);
  const int64_t weights = points * packed_size(machine.kernels, depth, outputs);
  const int64_t threads = machine.threads_for(tiles * weights / machine.kernels.lanes);

  // Short blocks keep the planes in L2, but weights that do not fit there must pay for their
  // trip.
  constexpr int64_t cached_weights = 160 * 1024;
  const int64_t input_pitch = round_up(depth, lanes_);
  const int64_t sum_pitch =
      std::min<int64_t>(round_up(outputs, lanes_), machine.kernels.panel_width);
  // With few channels, more tiles fit, and make up for what each product costs to start.
  const int64_t fitting = 12 * std::clamp<int64_t>(240 / (input_pitch + sum_pitch), 1, 8);
  const int64_t block_tiles = weights <= cached_weights ? fitting : 54;
  const int64_t panels = ceil_div(outputs, machine.kernels.panel_width);
  const int64_t blocks = ceil_div(tiles, block_tiles);
  sharers_ = tiles < threads * block_tiles / 3 ? threads : 1;
  blocks_ = {tiles, sharers_ > 1 ? blocks : round_up(blocks, threads)};
  panels_ = {outputs, panels, machine.kernels.panel_width};

  // One more line keeps the planes from falling on the same cache sets.
  const auto planes = [&](int64_t columns) -> Planes {
    return {nullptr, columns, round_up(blocks_.longest() * columns, 2 * max_lanes) + max_lanes};
  };
  inputs_ = planes(input_pitch);
  products_ = planes(sum_pitch);
  block_floats_ =
      points * (inputs_.plane_stride + (sharers_ > 1 ? panels : 1) * products_.plane_stride);
  scratch_floats_ = block_floats_ * (sharers_ == 1 && blocks_.size() > 1 ? machine.threads : 1);
}

void WinogradSchedule::run(const WinogradStages& stages, float* scratch,
                           ThreadPool& threads) const {
  if (sharers_ == 1) {
    return threads.for_each(blocks_.size(), [&](int64_t block, int thread) {
      run_alone(stages, blocks_[block], scratch + thread * block_floats_);
    });
  }
  for (int64_t block = 0; block < blocks_.size(); ++block)
    run_together(stages, blocks_[block], scratch, threads);
}

void WinogradSchedule::run_alone(const WinogradStages& stages, Interval tiles,
                                 float* inputs) const {
  float* products = inputs + points * inputs_.plane_stride;
  stages.transform_input(tiles, at(inputs_, inputs));
  for (int64_t panel = 0; panel < panels_.size(); ++panel) {
    for (int64_t point = 0; point < points; ++point)
      stages.multiply(product(tiles, panels_[panel], point, inputs, products));
    stages.transform_output(tiles, panels_[panel], at(products_, products));
  }
}

void WinogradSchedule::run_together(const WinogradStages& stages, Interval tiles, float* inputs,
                                    ThreadPool& threads) const {
  const auto products = [&](int64_t panel) {
    return inputs + points * (inputs_.plane_stride + panel * products_.plane_stride);
  };
  const auto among_tiles = [&](Interval part) -> Interval {
    return {tiles.begin + part.begin, tiles.begin + part.end};
  };

  const Partition by_input(tiles.end - tiles.begin, sharers_);
  threads.for_each(by_input.size(), [&](int64_t piece, int /*thread*/) {
    stages.transform_input(among_tiles(by_input[piece]),
                           at(inputs_, inputs, by_input[piece].begin));
  });
  const Partition by_product(panels_.size() * points, 2 * sharers_);
  threads.for_each(by_product.size(), [&](int64_t piece, int /*thread*/) {
    for (auto [i, end] = by_product[piece]; i < end; ++i) {
      stages.multiply(
          product(tiles, panels_[i / points], i % points, inputs, products(i / points)));
    }
  });
  const Partition by_output(tiles.end - tiles.begin, ceil_div(sharers_, panels_.size()));
  threads.for_each(panels_.size() * by_output.size(), [&](int64_t piece, int /*thread*/) {
    const int64_t panel = piece / by_output.size();
    const Interval part = by_output[piece % by_output.size()];
    stages.transform_output(among_tiles(part), panels_[panel],
                            at(products_, products(panel), part.begin));
  });
}

WinogradStages::Product WinogradSchedule::product(Interval tiles, Interval columns, int64_t point,
                                                  float* inputs, float* products) const {
  // Whole vectors, so that the output transform reads nothing that was not written.
  const int64_t width = round_up(columns.end - columns.begin, lanes_);
  return {.inputs = at(inputs_, inputs + point * inputs_.plane_stride),
          .weights = depth_ * (points * columns.begin + point * width),
          .sums = at(products_, products + point * products_.plane_stride),
          .rows = tiles.end - tiles.begin,
          .depth = depth_,
          .width = width};
}

bool suits_winograd(const Conv& conv, const Extents& weights) {
  return weights.size() == 4 && weights[2] == 3 && weights[3] == 3 && conv.groups == 1 &&
         std::ranges::all_of(conv.strides, [](int64_t stride) { return stride == 1; });
}

double winograd_share(int64_t lanes, const Conv& conv, int64_t depth, int64_t outputs,
                      const Extents& picture) {
  int64_t tile_count = picture[0];
  for (size_t i = 0; i < 2; ++i)
    tile_count *=
        Winograd::tiles_along(picture[i + 1], conv.dilations.empty() ? 1 : conv.dilations[i]);
  // Times are in vector multiply-adds. A vector of weights from memory takes about one for each of
  // its lanes, which prefetching overlaps with the products.
  const auto input_vectors = static_cast<double>(ceil_div(depth, lanes));
  const auto output_vectors = static_cast<double>(ceil_div(outputs, lanes));
  const auto products = [&](double rows, int64_t taps) {
    return static_cast<double>(taps * depth) * output_vectors * std::max<double>(rows, lanes);
  };
  const auto tiles = static_cast<double>(tile_count);
  const double transforms = 14 * tiles * points * (input_vectors + output_vectors);
  return (products(tiles, points) + transforms) /
         products(static_cast<double>(picture.product(0, 3)), 9);
}

}  // namespace whimbrel::cpu
