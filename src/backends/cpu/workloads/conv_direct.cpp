// Convolution as one product for each group, whose rows are the windows of the input where they
// lie. Only an input that needs padding is copied, once.

#include "backends/cpu/workloads/conv_windows.h"
#include "backends/cpu/workloads/gemm_grid.h"

namespace whimbrel::cpu {
namespace {

class DirectTask final : public ConvTask {
 public:
  DirectTask(const Kernels& kernels, int64_t packed_group, const ConvPlan& plan)
      : kernels_(kernels),
        packed_group_(packed_group),
        filters_(plan.filters),
        epilogue_(plan.epilogue),
        windows_(plan.geometry, filters_),
        padding_(plan.machine, windows_),
        grid_(plan.machine, plan.geometry.output_pixels(), filters_.outputs,
              filters_.taps * filters_.inputs, filters_.groups) {
    scratch_floats = padding_.floats() + plan.machine.threads * kernels.gemm_scratch;
    const WindowAxis& x = plan.geometry.axes[2];
    windows_.describe(gemm_);
    gemm_.run_length = filters_.inputs * taps_per_run(filters_.groups, x.kernel, x.dilation);
    gemm_.depth = filters_.taps * filters_.inputs;
    gemm_.columns = filters_.outputs;
    gemm_.c_stride = filters_.groups * filters_.outputs;
    overwritable = epilogue_.overwritable();
  }

  void run(const Call& call, Packed weights, float* scratch) const override {
    const float* input = padding_.run(call, scratch);
    const Epilogue epilogue = epilogue_.bind(call, gemm_.c_stride);
    auto* output = call.out[0].data<float>();
    call.threads.for_each(filters_.groups * grid_.size(), [&](int64_t piece, int thread) {
      const int64_t group = piece / grid_.size();
      Gemm gemm = gemm_;
      gemm.a = input + group * filters_.inputs;
      gemm.sparse_chunk = weights.sparse_chunk;
      gemm.b = weights.data + group * packed_group_;
      gemm.c = output;
      gemm.first_column = group * filters_.outputs;
      gemm.epilogue = &epilogue;
      gemm.scratch = scratch + padding_.floats() + thread * kernels_.gemm_scratch;
      kernels_.gemm(gemm, grid_.rows(piece), grid_.columns(piece));
    });
  }

 private:
  const Kernels& kernels_;
  int64_t packed_group_;
  Filters filters_;
  const EpilogueRecipe& epilogue_;
  ConvWindows windows_;
  FloatPadding padding_;
  GemmGrid grid_;
  Gemm gemm_;
};

class Direct final : public ConvAlgorithm {
 public:
  Direct(const Kernels& kernels, const Filters& filters, int64_t runs)
      : kernels_(kernels),
        filters_(filters),
        parts_(kernels.product_form == ProductForm::narrow ? runs : 1) {}

  std::string name() const override {
    return product_name(kernels_, filters_.groups == 1 ? "direct" : "grouped");
  }
  int64_t packed_floats() const override { return filters_.groups * packed_group(); }
  int64_t spare_floats() const override { return filters_.taps == 1 ? 0 : group_floats(); }

  void pack(const float* weights, float* spare, float* packed) const override {
    for (int64_t group = 0; group < filters_.groups; ++group) {
      pack_filters(kernels_, filters_, parts_, weights + group * group_floats(), filters_.outputs,
                   spare, packed + group * packed_group());
    }
  }

  std::unique_ptr<ConvTask> plan(const ConvPlan& plan) const override {
    return std::make_unique<DirectTask>(kernels_, packed_group(), plan);
  }

 private:
  int64_t group_floats() const { return filters_.outputs * filters_.inputs * filters_.taps; }
  int64_t packed_group() const {
    return parts_ *
           packed_size(kernels_, filters_.inputs * filters_.taps / parts_, filters_.outputs);
  }

  const Kernels& kernels_;
  Filters filters_;
  int64_t parts_;
};

}  // namespace

void pack_filters(const Kernels& kernels, const Filters& filters, int64_t parts,
                  const float* weights, int64_t count, float* spare, float* packed) {
  const int64_t depth = filters.inputs * filters.taps;
  if (filters.taps > 1) {
    for (int64_t at = 0; at < count * depth; at += depth) {
      kernels.transpose(weights + at, filters.taps, filters.inputs, filters.taps, spare + at,
                        filters.inputs);
    }
  }
  const int64_t length = depth / parts;
  for (int64_t part = 0; part < parts; ++part) {
    kernels.pack((filters.taps > 1 ? spare : weights) + part * length, depth, true, length, count,
                 packed + part * packed_size(kernels, length, count));
  }
}

std::unique_ptr<ConvAlgorithm> direct_conv(const Kernels& kernels, const Filters& filters,
                                           int64_t runs) {
  return std::make_unique<Direct>(kernels, filters, runs);
}

}  // namespace whimbrel::cpu
