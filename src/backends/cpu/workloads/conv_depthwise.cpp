

#include "backends/cpu/workloads/conv.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

class DepthwiseTask final : public ConvTask {
 public:
  explicit DepthwiseTask(const ConvPlan& plan)
      : kernels_(plan.machine.kernels),
        epilogue_(plan.epilogue),
        window_(plan.geometry.plane()),
        members_(plan.filters.inputs) {
    const int64_t vectors =
        plan.geometry.output_pixels() * ceil_div(window_.channels, kernels_.lanes);
    lines_ = share_out(plan.machine, plan.geometry.batch * window_.y.output,
                       vectors * (plan.filters.taps * members_ + 8));
  }

  void run(const Call& call, Packed weights, float* /*scratch*/) const override {
    const Epilogue epilogue = epilogue_.bind(call, window_.channels);
    const Depthwise job{window_,      call.in[0].shape()[0],     call.in[0].data<float>(),
                        weights.data, call.out[0].data<float>(), &epilogue,
                        members_};
    call.threads.for_each(lines_.size(), [&](int64_t piece, int /*thread*/) {
      kernels_.depthwise(job, lines_[piece]);
    });
  }

 private:
  const Kernels& kernels_;
  const EpilogueRecipe& epilogue_;
  Window2D window_;
  int64_t members_;
  Partition lines_;
};

class DepthwiseConv final : public ConvAlgorithm {
 public:
  DepthwiseConv(const Kernels& kernels, const Filters& filters, int64_t kernel_width)
      : lanes_(kernels.lanes),
        filters_(filters),
        channels_(filters.groups * filters.outputs),
        kernel_width_(kernel_width) {}

  std::string name() const override { return filters_.inputs == 1 ? "depthwise" : "small groups"; }
  int64_t packed_floats() const override {
    return round_up(channels_, lanes_) * filters_.inputs * filters_.taps;
  }

  void pack(const float* weights, float* /*spare*/, float* packed) const override {
    const Extents order{ceil_div(channels_, lanes_), filters_.taps / kernel_width_, filters_.inputs,
                        kernel_width_};
    for_each_index(order, [&](const Extents& index, int64_t /*position*/) {
      const int64_t within = index[2] * filters_.taps + index[1] * kernel_width_ + index[3];
      for (int64_t channel = index[0] * lanes_; channel < (index[0] + 1) * lanes_; ++channel) {
        *packed++ =
            channel < channels_ ? weights[channel * filters_.inputs * filters_.taps + within] : 0;
      }
    });
  }

  std::unique_ptr<ConvTask> plan(const ConvPlan& plan) const override {
    return std::make_unique<DepthwiseTask>(plan);
  }

 private:
  int64_t lanes_;
  Filters filters_;
  int64_t channels_;
  int64_t kernel_width_;
};

}  // namespace

std::unique_ptr<ConvAlgorithm> depthwise_conv(const Kernels& kernels, const Filters& filters,
                                              int64_t kernel_width) {
  const bool suits = filters.inputs == filters.outputs && filters.inputs < kernels.lanes &&
                     kernels.lanes % filters.inputs == 0;
  return suits ? std::make_unique<DepthwiseConv>(kernels, filters, kernel_width) : nullptr;
}

}  // namespace whimbrel::cpu
