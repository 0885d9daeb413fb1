#include <algorithm>

#include "backends/cpu/workloads/conv.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

class DepthwiseTask final : public ConvTask {
 public:
  explicit DepthwiseTask(const ConvPlan& plan)
      : kernels_(plan.machine.kernels), epilogue_(plan.epilogue), window_(plan.geometry.plane()) {
    const int64_t vectors =
        plan.geometry.output_pixels() * ceil_div(window_.channels, kernels_.lanes);
    lines_ = share_out(plan.machine, plan.geometry.batch * window_.y.output,
                       vectors * (plan.filters.taps + 8));
  }

  void run(const Call& call, Packed weights, float* /*scratch*/) const override {
    const Epilogue epilogue = epilogue_.bind(call, window_.channels);
    const Depthwise job{window_, call.in[0].data<float>(), weights.data, call.out[0].data<float>(),
                        &epilogue};
    call.threads.for_each(lines_.size(), [&](int64_t piece, int /*thread*/) {
      kernels_.depthwise(job, lines_[piece]);
    });
  }

 private:
  const Kernels& kernels_;
  const EpilogueRecipe& epilogue_;
  Window2D window_;
  Partition lines_;
};

class DepthwiseConv final : public ConvAlgorithm {
 public:
  DepthwiseConv(const Kernels& kernels, const Filters& filters)
      : kernels_(kernels), channels_(filters.groups), taps_(filters.taps) {}

  std::string name() const override { return "depthwise"; }
  int64_t packed_floats() const override { return round_up(channels_, kernels_.lanes) * taps_; }

  void pack(const float* weights, float* /*spare*/, float* packed) const override {
    for (int64_t first = 0; first < channels_; first += kernels_.lanes) {
      const int64_t count = std::min<int64_t>(kernels_.lanes, channels_ - first);
      kernels_.pack(weights + first * taps_, taps_, true, taps_, count, packed + first * taps_);
    }
  }

  std::unique_ptr<ConvTask> plan(const ConvPlan& plan) const override {
    return std::make_unique<DepthwiseTask>(plan);
  }

 private:
  const Kernels& kernels_;
  int64_t channels_;
  int64_t taps_;
};

}  // namespace

std::unique_ptr<ConvAlgorithm> depthwise_conv(const Kernels& kernels, const Filters& filters) {
  return std::make_unique<DepthwiseConv>(kernels, filters);
}

}  // namespace whimbrel::cpu
