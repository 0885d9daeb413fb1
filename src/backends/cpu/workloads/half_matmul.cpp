#include "backends/cpu/kernels/tensors.h"
#include "backends/cpu/workloads/gemm_grid.h"
#include "backends/cpu/workloads/tensor_workloads.h"
#include "core/strides.h"
#include "passes/half_weights.h"

namespace whimbrel::cpu {
namespace {

class HalfMatMulTask final : public Task {
 public:
  HalfMatMulTask(const Machine& machine, const Operation& operation, const HalfProduct& job)
      : kernels_(*machine.kernels.tensors),
        job_(job),
        grid_(machine, operation.out[0].shape.extents().product() / job.columns, job.columns,
              job.depth) {}

  void run(const Call& call) const override {
    call.threads.for_each(grid_.size(), [&](int64_t piece, int /*thread*/) {
      kernels_.multiply_halves(job_, call.in[0].data<float>(), grid_.rows(piece),
                               grid_.columns(piece), call.out[0].data<float>());
    });
  }

 private:
  const TensorKernels& kernels_;
  const HalfProduct& job_;
  GemmGrid grid_;
};

class HalfMatMulWorkload final : public Workload {
 public:
  HalfMatMulWorkload(Machine& machine, const Tensor& weights, DType storage)
      : machine_(machine),
        job_{nullptr, weights.shape()[0], weights.shape()[1], storage == DType::bf16} {
    const int64_t count = job_.depth * round_up(job_.columns, machine.kernels.panel_width);
    job_.panels = machine.pack<uint16_t>(machine.new_form(), count, [&](uint16_t* to) {
      machine.kernels.tensors->pack_halves(job_, weights.data<float>(), to);
    });
  }

  std::string kernel() const override { return "16-bit weights"; }
  bool reads(size_t input) const override { return input == 0; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    return std::make_unique<HalfMatMulTask>(machine_, operation, job_);
  }

 private:
  const Machine& machine_;
  HalfProduct job_;
};

}  // namespace

std::unique_ptr<Workload> half_matmul_workload(Machine& machine, const Operation& operation) {
  const auto* op = operation.op.as<HalfMatMul>();
  if (op == nullptr) return nullptr;
  const Tensor& weights = operation.in.descriptor(1).constant;
  if (!weights || weights.rank() != 2 || weights.size() == 0) return nullptr;
  return std::make_unique<HalfMatMulWorkload>(machine, weights, op->storage);
}

}  // namespace whimbrel::cpu
