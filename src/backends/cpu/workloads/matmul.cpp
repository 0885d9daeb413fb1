#include <algorithm>

#include "backends/cpu/epilogue_recipe.h"
#include "backends/cpu/workloads/gemm_grid.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::cpu {
namespace {

Extents batch_of(const Extents& shape) {
  return Extents(std::span(shape.begin(), shape.size() - std::min<size_t>(shape.size(), 2)));
}

// The right-hand matrices, and their packed form.
struct RightSide {
  RightSide(const Kernels& kernels, const Extents& shape)
      : batch(batch_of(shape)),
        depth(shape[batch.size()]),
        columns(shape.size() == 1 ? 1 : shape.back()),
        packed_floats(packed_size(kernels, depth, columns)) {}

  void pack(const Kernels& kernels, const float* all, int64_t matrix, float* packed) const {
    kernels.pack(all + matrix * depth * columns, columns, false, depth, columns,
                 packed + matrix * packed_floats);
  }

  Extents batch;
  int64_t depth;
  int64_t columns;
  int64_t packed_floats;  // of one matrix
};

class MatMulTask final : public Task {
 public:
  MatMulTask(const Machine& machine, const Operation& operation, const EpilogueRecipe& epilogue,
             Packed packed)
      : kernels_(machine.kernels),
        epilogue_(epilogue),
        packed_(packed),
        right_(kernels_, operation.in[1].shape.extents()),
        // With one right-hand matrix, all the left-hand ones are just more rows.
        batch_(right_.batch.product() == 1
                   ? Extents()
                   : broadcast(batch_of(operation.in[0].shape.extents()), right_.batch).extents()),
        rows_(operation.out[0].shape.extents().product() / right_.columns / batch_.product()),
        grid_(machine, rows_, right_.columns, right_.depth, batch_.product()) {
    if (!batch_.empty()) {
      left_strides_ = broadcast_strides(batch_of(operation.in[0].shape.extents()), batch_.size());
      right_strides_ = broadcast_strides(right_.batch, batch_.size());
    }
    if (packed.data == nullptr)
      scratch_bytes = float_bytes(right_.batch.product() * right_.packed_floats);
    overwritable = epilogue.overwritable();
  }

  void run(const Call& call) const override {
    const float* packed = packed_.data;
    if (packed == nullptr) {
      const auto* right = call.in[1].data<float>();
      float* scratch = scratch_floats(call);
      call.threads.for_each(right_.batch.product(), [&](int64_t matrix, int /*thread*/) {
        right_.pack(kernels_, right, matrix, scratch);
      });
      packed = scratch;
    }
    const Epilogue epilogue = epilogue_.bind(call, right_.columns);
    const auto* left = call.in[0].data<float>();
    auto* out = call.out[0].data<float>();
    call.threads.for_each(batch_.product() * grid_.size(), [&](int64_t piece, int /*thread*/) {
      const int64_t matrix = piece / grid_.size();
      const Extents index = index_at(matrix, batch_);
      const Gemm gemm{.a = left + offset_of(index, left_strides_) * rows_ * right_.depth,
                      .row_extents = {1, 1, INT64_MAX, rows_},
                      .row_strides = {0, 0, 0, right_.depth},
                      .run_length = right_.depth,
                      .depth = right_.depth,
                      .b = packed + offset_of(index, right_strides_) * right_.packed_floats,
                      .columns = right_.columns,
                      .sparse_chunk = packed_.sparse_chunk,
                      .c = out,
                      .c_stride = right_.columns,
                      .epilogue = &epilogue};
      const Interval rows = grid_.rows(piece);
      kernels_.gemm(gemm, {matrix * rows_ + rows.begin, matrix * rows_ + rows.end},
                    grid_.columns(piece));
    });
  }

 private:
  const Kernels& kernels_;
  const EpilogueRecipe& epilogue_;
  Packed packed_;  // none if the right side changes from run to run
  RightSide right_;
  Extents batch_;
  int64_t rows_;  // of one product
  GemmGrid grid_;
  Extents left_strides_;  // in matrices
  Extents right_strides_;
};

class MatMulWorkload final : public Workload {
 public:
  MatMulWorkload(Machine& machine, const Operation& operation)
      : machine_(machine), epilogue_(EpilogueRecipe::of(operation).value()) {
    const Tensor& weights = operation.in.descriptor(1).constant;
    if (!weights) return;
    const RightSide right(machine.kernels, weights.shape());
    const int64_t count = right.batch.product() * right.packed_floats;
    float* packed = machine.allocate_weights(count);
    for (int64_t matrix = 0; matrix < right.batch.product() && weights.size() > 0; ++matrix) {
      right.pack(machine.kernels, weights.data<float>(), matrix, packed);
    }
    packed_ = {packed, machine.sparse_chunk(packed, count)};
  }

  std::string kernel() const override { return "gemm"; }
  bool reads(size_t input) const override { return input != 1 || packed_.data == nullptr; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    epilogue_.check(operation);
    return std::make_unique<MatMulTask>(machine_, operation, epilogue_, packed_);
  }

 private:
  const Machine& machine_;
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
