// Concat by rows of the output, so that each thread copies what it has probably just written.

#include <algorithm>

#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::cpu {
namespace {

class ConcatTask final : public Task {
 public:
  ConcatTask(const Machine& machine, const Operation& operation) : kernels_(machine.kernels) {
    const Extents shape = operation.out[0].shape.extents();
    axis_ = resolve_axis(operation.op.as<Concat>()->axis, shape.size());
    rows_ = share_out(machine, shape.product(0, axis_), 6 * shape.product() / kernels_.lanes);
  }

  void run(const Call& call) const override {
    const int64_t width = call.out[0].shape().product(axis_);
    // Few enough rows at a time that the lines which two inputs share are still in L1.
    const int64_t step = std::max<int64_t>(4096 / width, 1);
    call.threads.for_each(rows_.size(), [&](int64_t piece, int /*thread*/) {
      for (auto [row, end] = rows_[piece]; row < end; row += step) {
        float* to = call.out[0].data<float>() + row * width;
        for (const Tensor& input : call.in) {
          const int64_t columns = input.shape().product(axis_);
          kernels_.copy(input.data<float>() + row * columns, columns, std::min(step, end - row),
                        columns, to, width);
          to += columns;
        }
      }
    });
  }

 private:
  const Kernels& kernels_;
  size_t axis_;
  Partition rows_;
};

}  // namespace

std::unique_ptr<Workload> concat_workload(Machine& machine, const Operation& operation) {
  if (!operation.op.is<Concat>() || !is_ranked_f32(operation)) return nullptr;
  return plain_workload<ConcatTask>(machine, "concat");
}

}  // namespace whimbrel::cpu
