// The best of the 8-bit scores along the last axis, as a quantised segmentation ends.

#include "backends/cpu/workloads/workloads.h"
#include "core/integer_range.h"
#include "core/strides.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel::cpu {
namespace {

class ArgExtremeTask final : public Task {
 public:
  ArgExtremeTask(const Machine& machine, const Operation& operation) : kernels_(machine.kernels) {
    const ArgExtreme& op = *operation.op.as<ArgExtreme>();
    const int64_t rows = operation.out[0].shape.extents().product();
    job_ = {.length = operation.in[0].shape.back().value(),
            .flip = (op.smallest ? 255 : 0) ^ (operation.in[0].dtype == DType::i8 ? 128 : 0),
            .last_of_ties = op.last_of_ties};
    rows_ = share_out(machine, rows, rows * (12 + 4 * ceil_div(job_.length, kernels_.lanes)));
  }

  void run(const Call& call) const override {
    Extremes job = job_;
    job.input = reinterpret_cast<const uint8_t*>(call.in[0].bytes().data());
    job.output = call.out[0].data<int64_t>();
    call.threads.for_each(rows_.size(), [&](int64_t piece, int /*thread*/) {
      kernels_.find_extremes(job, rows_[piece]);
    });
  }

 private:
  const Kernels& kernels_;
  Extremes job_;
  Partition rows_;
};

}  // namespace

std::unique_ptr<Workload> arg_extreme_workload(Machine& machine, const Operation& operation) {
  const auto* op = operation.op.as<ArgExtreme>();
  if (op == nullptr || !is_byte(operation.in[0].dtype) || operation.in[0].rank() == 0)
    return nullptr;
  const Shape& shape = operation.in[0].shape;
  if (resolve_axis(op->axis, shape.rank()) + 1 != shape.rank() || !shape.back().is_constant() ||
      shape.back().value() > 1 << Extremes::position_bits) {
    return nullptr;
  }
  return plain_workload<ArgExtremeTask>(machine, "extremes");
}

}  // namespace whimbrel::cpu
