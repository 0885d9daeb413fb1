// Winograd convolution: transform a block of input tiles, then for each panel of output channels
// make one product for each point and transform the results. Weights lie as [panel][point], so a
// block streams them once, in order.
//
// With many tiles, each thread takes whole blocks. With few, the weights dominate: the threads then
// share each stage of one block, and each streams only its own part of the weights.

#include <algorithm>

#include "backends/cpu/workloads/conv.h"
#include "backends/cpu/workloads/gemm_grid.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

constexpr int64_t tile = Winograd::tile;
constexpr int64_t points = Winograd::points;

class WinogradTask final : public ConvTask {
 public:
  explicit WinogradTask(const ConvPlan& plan)
      : kernels_(plan.machine.kernels),
        epilogue_(plan.epilogue),
        window_(plan.geometry.plane()),
        outputs_(plan.filters.outputs) {
    const int64_t tiles =
        plan.geometry.batch * ceil_div(window_.y.output, tile) * ceil_div(window_.x.output, tile);
    const int64_t weights = points * packed_size(kernels_, window_.channels, outputs_);
    const int64_t threads = plan.machine.threads_for(tiles * weights / kernels_.lanes);

    // Short blocks keep the planes in L2, but weights that do not fit there must pay for their
    // trip.
    constexpr int64_t cached_weights = 160 * 1024;
    const int64_t block_tiles = weights <= cached_weights ? 12 : 54;
    const int64_t panels = ceil_div(outputs_, kernels_.panel_width);
    const int64_t blocks = ceil_div(tiles, block_tiles);
    sharers_ = tiles < threads * block_tiles / 3 ? threads : 1;
    blocks_ = {tiles, sharers_ > 1 ? blocks : round_up(blocks, threads)};
    panels_ = {outputs_, panels, kernels_.panel_width};

    // One more line keeps the planes from falling on the same cache sets.
    const auto planes = [&](int64_t columns) -> Planes {
      return {nullptr, columns, round_up(blocks_.longest() * columns, 2 * max_lanes) + max_lanes};
    };
    inputs_ = planes(round_up(window_.channels, kernels_.lanes));
    products_ = planes(kernels_.panel_width);
    block_floats_ =
        points * (inputs_.plane_stride + (sharers_ > 1 ? panels : 1) * products_.plane_stride);
    scratch_floats =
        block_floats_ * (sharers_ == 1 && blocks_.size() > 1 ? plan.machine.threads : 1);
    overwritable = epilogue_.overwritable();
  }

  void run(const Call& call, Packed weights, float* scratch) const override {
    const Epilogue epilogue = epilogue_.bind(call, outputs_);
    const Winograd job{window_, outputs_, call.in[0].data<float>(), call.out[0].data<float>(),
                       &epilogue};
    if (sharers_ == 1) {
      return call.threads.for_each(blocks_.size(), [&](int64_t block, int thread) {
        run_alone(job, blocks_[block], weights.data, scratch + thread * block_floats_);
      });
    }
    for (int64_t block = 0; block < blocks_.size(); ++block)
      run_together(job, blocks_[block], weights.data, scratch, call.threads);
  }

 private:
  static Planes at(Planes planes, float* data, int64_t row = 0) {
    planes.data = data + row * planes.row_stride;
    return planes;
  }

  void run_alone(const Winograd& job, Interval tiles, const float* weights, float* inputs) const {
    float* products = inputs + points * inputs_.plane_stride;
    kernels_.winograd_input(job, tiles, at(inputs_, inputs));
    for (int64_t panel = 0; panel < panels_.size(); ++panel) {
      for (int64_t point = 0; point < points; ++point)
        multiply(tiles, panels_[panel], point, inputs, weights, products);
      kernels_.winograd_output(job, tiles, panels_[panel], at(products_, products));
    }
  }

  void run_together(const Winograd& job, Interval tiles, const float* weights, float* inputs,
                    ThreadPool& threads) const {
    const auto products = [&](int64_t panel) {
      return inputs + points * (inputs_.plane_stride + panel * products_.plane_stride);
    };
    const auto among_tiles = [&](Interval part) -> Interval {
      return {tiles.begin + part.begin, tiles.begin + part.end};
    };

    const Partition by_input(tiles.end - tiles.begin, sharers_);
    threads.for_each(by_input.size(), [&](int64_t piece, int /*thread*/) {
      kernels_.winograd_input(job, among_tiles(by_input[piece]),
                              at(inputs_, inputs, by_input[piece].begin));
    });
    const Partition by_product(panels_.size() * points, 2 * sharers_);
    threads.for_each(by_product.size(), [&](int64_t piece, int /*thread*/) {
      for (auto [i, end] = by_product[piece]; i < end; ++i) {
        multiply(tiles, panels_[i / points], i % points, inputs, weights, products(i / points));
      }
    });
    const Partition by_output(tiles.end - tiles.begin, ceil_div(sharers_, panels_.size()));
    threads.for_each(panels_.size() * by_output.size(), [&](int64_t piece, int /*thread*/) {
      const int64_t panel = piece / by_output.size();
      const Interval part = by_output[piece % by_output.size()];
      kernels_.winograd_output(job, among_tiles(part), panels_[panel],
                               at(products_, products(panel), part.begin));
    });
  }

  void multiply(Interval tiles, Interval columns, int64_t point, const float* inputs,
                const float* weights, float* products) const {
    const int64_t depth = window_.channels;
    // Whole vectors, so that the output transform reads nothing that was not written.
    const int64_t width = round_up(columns.end - columns.begin, kernels_.lanes);
    kernels_.gemm({.a = inputs + point * inputs_.plane_stride,
                   .row_strides = {0, 0, 0, inputs_.row_stride},
                   .run_length = depth,
                   .depth = depth,
                   .b = weights + depth * (points * columns.begin + point * width),
                   .columns = width,
                   .c = products + point * products_.plane_stride,
                   .c_stride = products_.row_stride},
                  {0, tiles.end - tiles.begin}, {0, width});
  }

  const Kernels& kernels_;
  const EpilogueRecipe& epilogue_;
  Window2D window_;

  int64_t outputs_;
  int64_t sharers_ = 1;  // threads that work on one block
  Partition blocks_;
  Partition panels_;
  Planes inputs_{};
  Planes products_{};
  int64_t block_floats_ = 0;
};

class WinogradConv final : public ConvAlgorithm {
 public:
  WinogradConv(const Kernels& kernels, const Filters& filters)
      : kernels_(kernels), filters_(filters) {}

  std::string name() const override { return "winograd"; }
  int64_t packed_floats() const override {
    return points * packed_size(kernels_, filters_.inputs, filters_.outputs);
  }
  int64_t spare_floats() const override { return 2 * panel_floats(); }

  void pack(const float* weights, float* spare, float* packed) const override {
    for (int64_t first = 0; first < filters_.outputs; first += kernels_.panel_width) {
      const int64_t count = std::min<int64_t>(kernels_.panel_width, filters_.outputs - first);
      float* taps = spare + panel_floats();
      pack_filters(kernels_, filters_, weights + first * filters_.inputs * filters_.taps, count,
                   spare, taps);
      kernels_.winograd_weights(taps, packed_size(kernels_, filters_.inputs, count),
                                packed + points * filters_.inputs * first);
    }
  }

  std::unique_ptr<ConvTask> plan(const ConvPlan& plan) const override {
    return std::make_unique<WinogradTask>(plan);
  }

 private:
  int64_t panel_floats() const { return filters_.taps * filters_.inputs * kernels_.panel_width; }

  const Kernels& kernels_;
  Filters filters_;
};

}  // namespace

bool winograd_pays(const Kernels& kernels, const Filters& filters, int64_t batch, int64_t height,
                   int64_t width) {
  // Times are in vector multiply-adds. A vector of weights from memory takes about one for each of
  // its lanes, which prefetching overlaps with the products.
  const auto input_vectors = static_cast<double>(ceil_div(filters.inputs, kernels.lanes));
  const auto output_vectors = static_cast<double>(ceil_div(filters.outputs, kernels.lanes));
  const auto products = [&](double rows, int64_t taps) {
    return static_cast<double>(taps * filters.inputs) * output_vectors *
           std::max<double>(rows, kernels.lanes);
  };
  const auto tiles = static_cast<double>(batch * ceil_div(height, tile) * ceil_div(width, tile));
  const double transforms = 14 * tiles * points * (input_vectors + output_vectors);
  // Wide direct products skip the zeros that most inputs have, and transformed inputs have none.
  const double direct_share = output_vectors >= 8 ? 0.66 : 1;
  return products(tiles, points) + transforms <
         direct_share * products(static_cast<double>(batch * height * width), filters.taps);
}

std::unique_ptr<ConvAlgorithm> winograd_conv(const Kernels& kernels, const Filters& filters) {
  return std::make_unique<WinogradConv>(kernels, filters);
}

}  // namespace whimbrel::cpu
