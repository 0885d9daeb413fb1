// IntegerConv as one product for each group, like conv_direct.cpp. The copy that pads the input
// also brings it into the form that the kernel multiplies.

#include <cstring>

#include "backends/cpu/workloads/conv_windows.h"
#include "backends/cpu/workloads/integer_product.h"
#include "backends/cpu/workloads/workloads.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel::cpu {
namespace {

class IntegerConvWorkload final : public Workload {
 public:
  IntegerConvWorkload(Machine& machine, const Operation& operation)
      : machine_(machine),
        conv_(main_operation(operation).op.as<IntegerConv>()->on_floats()),
        recipe_(EpilogueRecipe::of(operation).value()),
        offsets_(Offsets::of(machine.integers, main_operation(operation).in).value()),
        shape_(operation.in[1].shape.extents()),
        filters_{conv_.groups, shape_[1], shape_[0] / conv_.groups, shape_.product(2)},
        run_taps_(taps_per_run(conv_.groups, shape_.back(),
                               conv_.dilations.empty() ? 1 : conv_.dilations.back())),
        layout_(machine.integers, filters_.taps / run_taps_, run_taps_ * filters_.inputs,
                filters_.outputs) {
    const uint8_t* weights = bytes_of(operation.in.descriptor(1).constant);
    const auto fill = [&](int32_t* to) {
      for (int64_t group = 0; group < filters_.groups; ++group) {
        const int64_t first = group * filters_.outputs;
        layout_.pack_filters(machine.kernels, weights + first * shape_.product(1), filters_.taps,
                             offsets_, first, to + group * layout_.words());
      }
    };
    packed_ = machine.pack<int32_t>(machine.new_form(), filters_.groups * layout_.words(), fill);
  }

  std::string kernel() const override {
    return filters_.groups == 1 ? "integer direct" : "integer grouped";
  }
  bool reads(size_t input) const override { return input != 1; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    recipe_.check(operation);
    const Conv conv = main_operation(operation).op.as<IntegerConv>()->on_floats();
    return std::make_unique<Planned>(
        *this, operation,
        Geometry(Window(conv, shape_.size() - 2), operation.in[0].shape.extents(),
                 std::span(shape_.begin() + 2, shape_.end())));
  }

 private:
  class Planned final : public Task {
   public:
    Planned(const IntegerConvWorkload& workload, const Operation& operation,
            const Geometry& geometry)
        : workload_(workload),
          kernels_(workload.machine_.integers),
          layout_(workload.layout_),
          data_(ByteForm::of_data(kernels_, operation.in[0].dtype)),
          windows_(geometry, workload.filters_, layout_.unit()),
          grid_(workload.machine_, geometry.output_pixels(), workload.filters_.outputs,
                layout_.depth_words(), workload.filters_.groups) {
      overwritable = workload.recipe_.overwritable();
      band_threads = workload.machine_.threads;
      if (!windows_.is_padded() && !layout_.needs_copy(data_)) return;
      const auto count = static_cast<int64_t>(byte_size(DType::u8, windows_.padded()));
      scratch_bytes = count * layout_.unit() + PackedLayout::slack;
      lines_ = share_out(workload.machine_, windows_.line_count(), count / kernels_.lanes);
    }

    void run(const Call& call) const override {
      const Filters& filters = workload_.filters_;
      const int64_t columns = filters.groups * filters.outputs;
      IntegerEpilogue common =
          workload_.recipe_.bind_integer(workload_.machine_.kernels, call, columns);
      int32_t zero = workload_.offsets_.data_zero;
      if (workload_.offsets_.is_data_zero_late) {
        zero = data_.number(call.in[3].integer_at(0));
        common.row_zero_points = bytes_of(call.in[3]);
        common.row_zero_flip = data_.flip();
      }
      const uint8_t* input = scratch_bytes > 0 ? copy(call, zero) : bytes_of(call.in[0]);
      call.threads.for_each(filters.groups * grid_.size(), [&](int64_t piece, int /*thread*/) {
        const int64_t group = piece / grid_.size();
        IntegerGemm gemm{.a = input + group * filters.inputs * layout_.unit(),
                         .c = call.out[0].bytes().data(),
                         .c_stride = columns,
                         .first_column = group * filters.outputs};
        IntegerEpilogue epilogue = common;
        windows_.describe(gemm);
        layout_.describe(workload_.packed_ + group * layout_.words(), gemm, epilogue);
        kernels_.gemm(gemm, grid_.rows(piece), grid_.columns(piece));
      });
    }

   private:
    const uint8_t* copy(const Call& call, int32_t zero) const {
      const uint8_t* input = bytes_of(call.in[0]);
      uint8_t* padded = bytes_of(call.scratch);
      const auto convert = [&](int64_t from, int64_t to, int64_t count) {
        kernels_.convert(input + from, count, data_.flip(), padded + to * layout_.unit());
      };
      const auto fill = [&](int64_t to, int64_t count) {
        if (layout_.unit() == 1) {
          std::memset(padded + to, zero, count);
        } else {
          std::fill_n(reinterpret_cast<int16_t*>(padded) + to, count, static_cast<int16_t>(zero));
        }
      };
      call.threads.for_each(lines_.size(), [&](int64_t piece, int /*thread*/) {
        windows_.pad(lines_[piece], convert, fill);
      });
      return padded;
    }

    const IntegerConvWorkload& workload_;
    const IntegerKernels& kernels_;
    const PackedLayout& layout_;
    ByteForm data_;
    ConvWindows windows_;
    GemmGrid grid_;
    Partition lines_;
  };

  const Machine& machine_;
  Conv conv_;
  EpilogueRecipe recipe_;
  Offsets offsets_;
  Extents shape_;  // of the weights
  Filters filters_;
  int64_t run_taps_;
  PackedLayout layout_;
  const int32_t* packed_ = nullptr;
};

}  // namespace

bool has_integer_conv_kernel(const Machine& machine, const Operation& operation) {
  const auto* conv = operation.op.as<IntegerConv>();
  if (conv == nullptr || !operation.in[0].shape.is_ranked() || operation.in[0].rank() > 5)
    return false;
  const Tensor& weights = operation.in.descriptor(1).constant;
  return weights && weights.size() > 0 && has_modest_padding(conv->on_floats(), weights.shape()) &&
         Offsets::of(machine.integers, operation.in);
}

std::unique_ptr<Workload> integer_conv_workload(Machine& machine, const Operation& operation) {
  const Operation main = main_operation(operation);
  if (!has_integer_conv_kernel(machine, main) ||
      main.op.as<IntegerConv>()->layout != Layout::channels_last)
    return nullptr;
  for (const auto make : {integer_depthwise_workload, integer_winograd_workload}) {
    if (std::unique_ptr<Workload> workload = make(machine, operation)) return workload;
  }
  return std::make_unique<IntegerConvWorkload>(machine, operation);
}

}  // namespace whimbrel::cpu
