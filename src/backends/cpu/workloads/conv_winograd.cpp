#include <algorithm>

#include "backends/cpu/workloads/winograd_schedule.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

constexpr int64_t points = Winograd::points;

struct Stages final : WinogradStages {
  Stages(const Kernels& kernels, const Winograd& job, const float* weights)
      : kernels(kernels), job(job), weights(weights) {}

  void transform_input(Interval tiles, Planes planes) const override {
    kernels.winograd_input(job, tiles, planes);
  }
  void multiply(const Product& product) const override {
    kernels.gemm({.a = product.inputs.data,
                  .row_strides = {0, 0, 0, product.inputs.row_stride},
                  .run_length = product.depth,
                  .depth = product.depth,
                  .b = weights + product.weights,
                  .columns = product.width,
                  .c = product.sums.data,
                  .c_stride = product.sums.row_stride},
                 {0, product.rows}, {0, product.width});
  }
  void transform_output(Interval tiles, Interval columns, Planes planes) const override {
    kernels.winograd_output(job, tiles, columns, planes);
  }

  const Kernels& kernels;
  Winograd job;
  const float* weights;
};

class WinogradTask final : public ConvTask {
 public:
  explicit WinogradTask(const ConvPlan& plan)
      : kernels_(plan.machine.kernels),
        epilogue_(plan.epilogue),
        window_(plan.geometry.plane()),
        outputs_(plan.filters.outputs),
        schedule_(plan.machine, plan.geometry, window_.channels, outputs_) {
    scratch_floats = schedule_.scratch_floats();
    overwritable = epilogue_.overwritable();
  }

  void run(const Call& call, Packed weights, float* scratch) const override {
    const Epilogue epilogue = epilogue_.bind(call, outputs_);
    const Winograd job{window_, outputs_, call.in[0].data<float>(), call.out[0].data<float>(),
                       &epilogue};
    schedule_.run(Stages(kernels_, job, weights.data), scratch, call.threads);
  }

 private:
  const Kernels& kernels_;
  const EpilogueRecipe& epilogue_;
  Window2D window_;
  int64_t outputs_;
  WinogradSchedule schedule_;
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
      pack_filters(kernels_, filters_, 1, weights + first * filters_.inputs * filters_.taps, count,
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

std::unique_ptr<ConvAlgorithm> winograd_conv(const Kernels& kernels, const Filters& filters) {
  return std::make_unique<WinogradConv>(kernels, filters);
}

}  // namespace whimbrel::cpu
