#include <algorithm>

#include "backends/cpu/epilogue_recipe.h"
#include "backends/cpu/workloads/gemm_grid.h"
#include "backends/cpu/workloads/integer_product.h"
#include "backends/cpu/workloads/matmul_batch.h"
#include "backends/cpu/workloads/workloads.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel::cpu {
namespace {

class IntegerMatMulWorkload final : public Workload {
 public:
  IntegerMatMulWorkload(Machine& machine, const Operation& operation)
      : machine_(machine),
        recipe_(EpilogueRecipe::of(operation).value()),
        offsets_(Offsets::of(machine.integers, main_operation(operation).in).value()) {
    const Tensor& weights = operation.in.descriptor(1).constant;
    if (!weights || weights.size() == 0) return;
    const RightSide right(weights.shape());
    const PackedLayout layout(machine.integers, 1, right.depth, right.columns);
    const auto fill = [&](int32_t* to) {
      for (int64_t matrix = 0; matrix < right.batch.product(); ++matrix) {
        layout.pack(bytes_of(weights) + matrix * right.depth * right.columns, offsets_,
                    to + matrix * layout.words());
      }
    };
    packed_ =
        machine.pack<int32_t>(machine.new_form(), right.batch.product() * layout.words(), fill);
  }

  std::string kernel() const override { return "integer gemm"; }
  bool reads(size_t input) const override { return input != 1 || packed_ == nullptr; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    recipe_.check(operation);
    return std::make_unique<Planned>(*this, operation);
  }

 private:
  // Scratch memory holds the packed right side, unless that is constant, and then the converted
  // left side, unless the kernel can read it as it is.
  class Planned final : public Task {
   public:
    Planned(const IntegerMatMulWorkload& workload, const Operation& operation)
        : workload_(workload),
          kernels_(workload.machine_.integers),
          batch_(operation),
          layout_(kernels_, 1, batch_.right.depth, batch_.right.columns),
          data_(ByteForm::of_data(kernels_, operation.in[0].dtype)),
          grid_(workload.machine_, batch_.rows, batch_.right.columns, layout_.depth_words(),
                batch_.size()) {
      if (workload.packed_ == nullptr)
        copy_offset_ = float_bytes(batch_.right.batch.product() * layout_.words());
      scratch_bytes = copy_offset_;
      if (layout_.needs_copy(data_)) {
        const int64_t count = operation.in[0].shape.extents().product();
        copies_ = share_out(workload.machine_, count, count / workload.machine_.kernels.lanes, 64);
        scratch_bytes += count * layout_.unit() + PackedLayout::slack;
      }
      overwritable = workload.recipe_.overwritable();
    }

    void run(const Call& call) const override {
      const int32_t* packed = workload_.packed_ != nullptr ? workload_.packed_ : pack(call);
      const uint8_t* left = layout_.needs_copy(data_) ? convert(call) : bytes_of(call.in[0]);
      const IntegerEpilogue common =
          workload_.recipe_.bind_integer(workload_.machine_.kernels, call, batch_.right.columns);
      const int64_t row_bytes = batch_.right.depth * layout_.unit();
      call.threads.for_each(batch_.size() * grid_.size(), [&](int64_t piece, int /*thread*/) {
        const int64_t matrix = piece / grid_.size();
        IntegerGemm gemm{.a = left + batch_.left_of(matrix) * batch_.rows * row_bytes,
                         .row_extents = {1, 1, INT64_MAX, batch_.rows},
                         .row_strides = {0, 0, 0, row_bytes},
                         .c = call.out[0].bytes().data(),
                         .c_stride = batch_.right.columns};
        IntegerEpilogue epilogue = common;
        layout_.describe(packed + batch_.right_of(matrix) * layout_.words(), gemm, epilogue);
        if (workload_.offsets_.is_data_zero_late) {
          epilogue.row_zero_points = bytes_of(call.in[3]);
          epilogue.row_zero_stride = call.in[3].size() == 1 ? 0 : 1;
          epilogue.row_zero_flip = data_.flip();
        }
        kernels_.gemm(gemm, batch_.rows_of(matrix, grid_.rows(piece)), grid_.columns(piece));
      });
    }

   private:
    const int32_t* pack(const Call& call) const {
      const RightSide& right = batch_.right;
      auto* packed = reinterpret_cast<int32_t*>(call.scratch.bytes().data());
      call.threads.for_each(right.batch.product(), [&](int64_t matrix, int /*thread*/) {
        layout_.pack(bytes_of(call.in[1]) + matrix * right.depth * right.columns,
                     workload_.offsets_, packed + matrix * layout_.words());
      });
      return packed;
    }

    const uint8_t* convert(const Call& call) const {
      uint8_t* copy = bytes_of(call.scratch) + copy_offset_;
      call.threads.for_each(copies_.size(), [&](int64_t piece, int /*thread*/) {
        const auto [first, last] = copies_[piece];
        kernels_.convert(bytes_of(call.in[0]) + first, last - first, data_.flip(),
                         copy + first * layout_.unit());
      });
      return copy;
    }

    const IntegerMatMulWorkload& workload_;
    const IntegerKernels& kernels_;
    MatMulBatch batch_;
    PackedLayout layout_;
    ByteForm data_;
    GemmGrid grid_;
    size_t copy_offset_ = 0;
    Partition copies_;
  };

  const Machine& machine_;
  EpilogueRecipe recipe_;
  Offsets offsets_;
  const int32_t* packed_ = nullptr;
};

}  // namespace

bool has_integer_matmul_kernel(const Machine& machine, const Operation& operation) {
  const Inputs& in = operation.in;
  if (!operation.op.is<IntegerMatMul>() || !in[0].shape.is_ranked() || in[1].rank() < 2 ||
      !Offsets::of(machine.integers, in)) {
    return false;
  }
  if (!in.has(3)) return true;
  const Shape& zero = in[3].shape;
  const bool is_by_row =
      in[1].rank() == 2 && zero.product() == in[0].shape.product(0, in[0].rank() - 1);
  return zero.is_ranked() && (zero.product() == 1 || is_by_row);
}

std::unique_ptr<Workload> integer_matmul_workload(Machine& machine, const Operation& operation) {
  if (!has_integer_matmul_kernel(machine, main_operation(operation))) return nullptr;
  return std::make_unique<IntegerMatMulWorkload>(machine, operation);
}

}  // namespace whimbrel::cpu
