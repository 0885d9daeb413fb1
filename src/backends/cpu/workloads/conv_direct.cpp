// Convolution as one product for each group, whose rows are the windows of the input where they
// lie. Only an input that needs padding is copied, once.

#include <algorithm>
#include <vector>

#include "backends/cpu/workloads/conv.h"
#include "backends/cpu/workloads/gemm_grid.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

class DirectTask final : public ConvTask {
 public:
  explicit DirectTask(const ConvPlan& plan)
      : kernels_(plan.machine.kernels),
        filters_(plan.filters),
        geometry_(plan.geometry),
        epilogue_(plan.epilogue),
        padded_{geometry_.batch},
        grid_(plan.machine, geometry_.output_pixels(), filters_.outputs,
              filters_.taps * filters_.inputs, filters_.groups) {
    for (const WindowAxis& axis : geometry_.axes) {
      padded_.push_back(axis.pad_begin + axis.input + axis.pad_end);
      is_padded_ = is_padded_ || axis.pad_begin + axis.pad_end > 0;
    }
    padded_.push_back(geometry_.channels);
    if (is_padded_) {
      scratch_floats = static_cast<int64_t>(byte_size(DType::f32, padded_) / sizeof(float));
      lines_ = share_out(plan.machine, padded_.product(0, 3), 4 * scratch_floats / kernels_.lanes);
    }
    describe_windows();
    overwritable = epilogue_.overwritable();
  }

  void run(const Call& call, Packed weights, float* scratch) const override {
    const auto* input = call.in[0].data<float>();
    if (is_padded_) {
      call.threads.for_each(lines_.size(), [&](int64_t piece, int /*thread*/) {
        pad(input, lines_[piece], scratch);
      });
      input = scratch;
    }
    const Epilogue epilogue = epilogue_.bind(call, gemm_.c_stride);
    auto* output = call.out[0].data<float>();
    call.threads.for_each(filters_.groups * grid_.size(), [&](int64_t piece, int /*thread*/) {
      const int64_t group = piece / grid_.size();
      Gemm gemm = gemm_;
      gemm.a = input + group * filters_.inputs;
      gemm.sparse_chunk = weights.sparse_chunk;
      gemm.b = weights.data + group * packed_size(kernels_, gemm.depth, gemm.columns);
      gemm.c = output;
      gemm.first_column = group * filters_.outputs;
      gemm.epilogue = &epilogue;
      kernels_.gemm(gemm, grid_.rows(piece), grid_.columns(piece));
    });
  }

 private:
  void describe_windows() {
    const Extents strides = strides_of(padded_);
    Extents kernel;
    Extents tap_strides;
    gemm_.row_extents[0] = geometry_.batch;
    gemm_.row_strides[0] = strides[0];
    for (size_t i = 0; i < 3; ++i) {
      const WindowAxis& axis = geometry_.axes[i];
      gemm_.row_extents[i + 1] = axis.output;
      gemm_.row_strides[i + 1] = std::min(axis.stride, padded_[i + 1]) * strides[i + 1];
      kernel.push_back(axis.kernel);
      tap_strides.push_back(std::min(axis.dilation, padded_[i + 1]) * strides[i + 1]);
    }
    // Neighbouring taps make one run, unless other groups' channels or skipped pixels lie between.
    gemm_.run_length = filters_.inputs;
    if (tap_strides[2] == filters_.inputs) gemm_.run_length *= std::exchange(kernel[2], 1);
    for_each_index(kernel, [&](const Extents& tap, int64_t /*position*/) {
      run_offsets_.push_back(offset_of(tap, tap_strides));
    });
    gemm_.run_offsets = run_offsets_.data();
    gemm_.depth = filters_.taps * filters_.inputs;
    gemm_.columns = filters_.outputs;
    gemm_.c_stride = filters_.groups * filters_.outputs;
  }

  void pad(const float* input, Interval lines, float* padded) const {
    const auto& [z, y, x] = geometry_.axes;
    const int64_t channels = geometry_.channels;
    const Extents counts{padded_[0], padded_[1], padded_[2]};
    Extents index = index_at(lines.begin, counts);
    for (int64_t line = lines.begin; line < lines.end; ++line, advance(index, counts)) {
      float* to = padded + line * padded_.product(3);
      float* const end = to + padded_.product(3);
      const int64_t plane = index[1] - z.pad_begin;
      const int64_t row = index[2] - y.pad_begin;
      if (plane >= 0 && plane < z.input && row >= 0 && row < y.input) {
        const float* from =
            input + ((index[0] * z.input + plane) * y.input + row) * x.input * channels;
        to = std::copy_n(from, x.input * channels, std::fill_n(to, x.pad_begin * channels, 0.0F));
      }
      std::fill(to, end, 0.0F);
    }
  }

  const Kernels& kernels_;
  Filters filters_;
  Geometry geometry_;
  const EpilogueRecipe& epilogue_;
  Extents padded_;  // the shape of the input with its padding
  bool is_padded_ = false;
  Partition lines_;
  GemmGrid grid_;
  std::vector<int64_t> run_offsets_;
  Gemm gemm_;
};

class Direct final : public ConvAlgorithm {
 public:
  Direct(const Kernels& kernels, const Filters& filters) : kernels_(kernels), filters_(filters) {}

  std::string name() const override { return filters_.groups == 1 ? "direct" : "grouped"; }
  int64_t packed_floats() const override { return filters_.groups * packed_group(); }
  int64_t spare_floats() const override { return filters_.taps == 1 ? 0 : group_floats(); }

  void pack(const float* weights, float* spare, float* packed) const override {
    for (int64_t group = 0; group < filters_.groups; ++group) {
      pack_filters(kernels_, filters_, weights + group * group_floats(), filters_.outputs, spare,
                   packed + group * packed_group());
    }
  }

  std::unique_ptr<ConvTask> plan(const ConvPlan& plan) const override {
    return std::make_unique<DirectTask>(plan);
  }

 private:
  int64_t group_floats() const { return filters_.outputs * filters_.inputs * filters_.taps; }
  int64_t packed_group() const {
    return packed_size(kernels_, filters_.inputs * filters_.taps, filters_.outputs);
  }

  const Kernels& kernels_;
  Filters filters_;
};

}  // namespace

void pack_filters(const Kernels& kernels, const Filters& filters, const float* weights,
                  int64_t count, float* spare, float* packed) {
  const int64_t depth = filters.inputs * filters.taps;
  if (filters.taps > 1) {
    for (int64_t at = 0; at < count * depth; at += depth) {
      kernels.transpose(weights + at, filters.taps, filters.inputs, filters.taps, spare + at,
                        filters.inputs);
    }
  }
  kernels.pack(filters.taps > 1 ? spare : weights, depth, true, depth, count, packed);
}

std::unique_ptr<ConvAlgorithm> direct_conv(const Kernels& kernels, const Filters& filters) {
  return std::make_unique<Direct>(kernels, filters);
}

}  // namespace whimbrel::cpu
