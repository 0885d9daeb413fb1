#include <algorithm>

#include "backends/cpu/epilogue_recipe.h"
#include "backends/cpu/workloads/gemm_grid.h"
#include "backends/cpu/workloads/matmul_batch.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::cpu {
namespace {

void pack(const Kernels& kernels, const RightSide& right, const float* all, int64_t matrix,
          float* packed) {
  kernels.pack(all + matrix * right.depth * right.columns, right.columns, false, right.depth,
               right.columns, packed);
}

class MatMulTask final : public Task {
 public:
  MatMulTask(const Machine& machine, const Kernels& kernels, const Operation& operation,
             const EpilogueRecipe& epilogue, Packed packed)
      : kernels_(kernels),
        epilogue_(epilogue),
        packed_(packed),
        batch_(operation),
        right_(batch_.right),
        packed_floats_(packed_size(kernels_, right_.depth, right_.columns)),
        grid_(machine, batch_.rows, right_.columns, right_.depth, batch_.size()),
        packs_late_(packed.data == nullptr && grid_.size() == 1 &&
                    batch_.size() > machine.threads && batch_.size() == right_.batch.product()) {
    if (packed.data == nullptr)
      right_floats_ = (packs_late_ ? machine.threads : right_.batch.product()) * packed_floats_;
    scratch_bytes = float_bytes(right_floats_ + machine.threads * kernels.gemm_scratch);
    overwritable = epilogue.overwritable();
    if (packed.data != nullptr && operation.in[1].rank() == 2) band_threads = machine.threads;
  }

  void run(const Call& call) const override {
    const float* packed = packed_.data;
    float* scratch = scratch_floats(call);
    const float* right = packed == nullptr ? call.in[1].data<float>() : nullptr;
    if (packed == nullptr) {
      call.threads.for_each(
          packs_late_ ? 0 : right_.batch.product(), [&](int64_t matrix, int /*thread*/) {
            pack(kernels_, right_, right, matrix, scratch + matrix * packed_floats_);
          });
      packed = scratch;
    }
    const Epilogue epilogue = epilogue_.bind(call, right_.columns);
    const auto* left = call.in[0].data<float>();
    auto* out = call.out[0].data<float>();
    call.threads.for_each(batch_.size() * grid_.size(), [&](int64_t piece, int thread) {
      const int64_t matrix = piece / grid_.size();
      if (packs_late_) pack(kernels_, right_, right, matrix, scratch + thread * packed_floats_);
      const Gemm gemm{
          .a = left + batch_.left_of(matrix) * batch_.rows * right_.depth,
          .row_extents = {1, 1, INT64_MAX, batch_.rows},
          .row_strides = {0, 0, 0, right_.depth},
          .run_length = right_.depth,
          .depth = right_.depth,
          .b = packed + (packs_late_ ? thread : batch_.right_of(matrix)) * packed_floats_,
          .columns = right_.columns,
          .sparse_chunk = packed_.sparse_chunk,
          .c = out,
          .c_stride = right_.columns,
          .epilogue = &epilogue,
          .scratch = scratch + right_floats_ + thread * kernels_.gemm_scratch};
      kernels_.gemm(gemm, batch_.rows_of(matrix, grid_.rows(piece)), grid_.columns(piece));
    });
  }

 private:
  const Kernels& kernels_;
  const EpilogueRecipe& epilogue_;
  Packed packed_;  // none if the right side changes from run to run
  MatMulBatch batch_;
  const RightSide& right_;
  int64_t packed_floats_;     // of one matrix
  int64_t right_floats_ = 0;  // in scratch memory
  GemmGrid grid_;
  bool packs_late_;  // each matrix just before its only use, so that it stays in the cache
};

const Kernels& kernels_for(const Machine& machine, const Operation& operation) {
  const Shape& right = operation.in[1].shape;
  if (right.rank() == 1) return machine.kernels;
  const auto extent = [](const Dim& dim) { return dim.is_constant() ? dim.value() : INT64_MAX; };
  return machine.product_kernels({extent(right[right.rank() - 2]), extent(right.back()),
                                  static_cast<bool>(operation.in.descriptor(1).constant),
                                  operation.op.as<MatMul>()->allows_bf16});
}

class MatMulWorkload final : public Workload {
 public:
  MatMulWorkload(Machine& machine, const Operation& operation)
      : machine_(machine),
        kernels_(kernels_for(machine, main_operation(operation))),
        epilogue_(EpilogueRecipe::of(operation).value()) {
    const Tensor& weights = operation.in.descriptor(1).constant;
    if (!weights) return;
    const RightSide right(weights.shape());
    const int64_t size = packed_size(kernels_, right.depth, right.columns);
    const int64_t count = right.batch.product() * size;
    packed_ = machine.pack_product(kernels_, machine.new_form(), count, [&](float* to) {
      for (int64_t matrix = 0; matrix < right.batch.product() && weights.size() > 0; ++matrix) {
        pack(kernels_, right, weights.data<float>(), matrix, to + matrix * size);
      }
    });
  }

  std::string kernel() const override { return product_name(kernels_, "gemm"); }
  bool reads(size_t input) const override { return input != 1 || packed_.data == nullptr; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    epilogue_.check(operation);
    return std::make_unique<MatMulTask>(machine_, kernels_, operation, epilogue_, packed_);
  }

 private:
  const Machine& machine_;
  const Kernels& kernels_;
  EpilogueRecipe epilogue_;
  Packed packed_;
};

}  // namespace

bool has_matmul_kernel(const Operation& operation) {
  return operation.op.is<MatMul>() && is_ranked_f32(operation);
}

std::unique_ptr<Workload> matmul_workload(Machine& machine, const Operation& operation) {
  if (!has_matmul_kernel(main_operation(operation))) return nullptr;
  return std::make_unique<MatMulWorkload>(machine, operation);
}

}  // namespace whimbrel::cpu
