#include "backends/cpu/kernels/tensors.h"
#include "backends/cpu/workloads/tensor_workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel::cpu {
namespace {

class TopKTask final : public Task {
 public:
  TopKTask(const Machine& machine, const Operation& operation)
      : kernels_(*machine.kernels.tensors),
        op_(*operation.op.as<TopK>()),
        job_{operation.in[0].shape.back().value(), operation.out[0].shape.back().value(),
             op_.smallest} {
    if (job_.length > INT32_MAX) return;
    const int64_t rows = operation.out[0].shape.extents().product() / job_.k;
    rows_ = share_out(machine, rows, rows * (job_.length + 40 * job_.k));
    room_ = round_up((job_.length + max_lanes) * Ranking::scratch_per_element, 64);
    scratch_bytes = room_ * (rows_.size() > 1 ? machine.threads : 1);
  }

  void run(const Call& call) const override {
    if (job_.length > INT32_MAX) return op_.evaluate(call.in, call.out);
    const auto* input = call.in[0].data<float>();
    auto* values = call.out[0].data<float>();
    auto* places = call.out[1].data<int64_t>();
    call.threads.for_each(rows_.size(), [&](int64_t piece, int thread) {
      std::byte* scratch = call.scratch.bytes().data() + (rows_.size() > 1 ? thread * room_ : 0);
      for (auto [row, end] = rows_[piece]; row < end; ++row) {
        kernels_.top_k(job_, input + row * job_.length, values + row * job_.k,
                       places + row * job_.k, scratch);
      }
    });
  }

 private:
  const TensorKernels& kernels_;
  TopK op_;
  Ranking job_;
  Partition rows_;
  int64_t room_ = 0;  // for each thread
};

}  // namespace

std::unique_ptr<Workload> top_k_workload(Machine& machine, const Operation& operation) {
  if (!operation.op.is<TopK>() || operation.in[0].dtype != DType::f32) return nullptr;
  return plain_workload<TopKTask>(machine, "top k");
}

}  // namespace whimbrel::cpu
