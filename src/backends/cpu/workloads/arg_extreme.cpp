// The best of floats along any axis, and of 8-bit scores along the last.

#include "backends/cpu/kernels/tensors.h"
#include "backends/cpu/workloads/short_rows.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/integer_range.h"
#include "core/strides.h"
#include "whimbrel/ops/indexing.h"

namespace whimbrel::cpu {
namespace {

// The input is [outer, count, inner].
class BestFloatTask final : public Task {
 public:
  BestFloatTask(const Machine& machine, const Operation& operation)
      : kernels_(machine.kernels), op_(*operation.op.as<ArgExtreme>()) {
    const Extents shape = operation.in[0].shape.extents();
    const size_t axis = resolve_axis(op_.axis, shape.size());
    count_ = shape[axis];
    inner_ = shape.product(axis + 1);
    const int64_t operations = 8 * shape.product() / kernels_.lanes;
    outer_ = share_out(machine, shape.product(0, axis), operations);
    columns_ = share_out(machine, inner_, operations / outer_.size(), max_lanes);
  }

  void run(const Call& call) const override {
    if (count_ > INT32_MAX) return op_.evaluate(call.in, call.out);
    call.threads.for_each(outer_.size() * columns_.size(), [&](int64_t piece, int /*thread*/) {
      find(call.in[0].data<float>(), outer_[piece / columns_.size()],
           columns_[piece % columns_.size()], call.out[0].data<int64_t>());
    });
  }

 private:
  void find(const float* input, Interval outer, Interval columns, int64_t* places) const {
    const TensorKernels& tensors = *kernels_.tensors;
    const Contest contest{op_.smallest, op_.last_of_ties};
    if (inner_ > 1) {
      for (int64_t i = outer.begin; i < outer.end; ++i) {
        const Matrix part{input + i * count_ * inner_ + columns.begin, count_,
                          columns.end - columns.begin, inner_};
        tensors.best_of_columns(contest, part, places + i * inner_ + columns.begin);
      }
    } else if (is_short_row(count_)) {
      for_rows_as_columns(kernels_, input, outer, count_, [&](int64_t row, Matrix part, float*) {
        tensors.best_of_columns(contest, part, places + row);
      });
    } else {
      const Matrix rows{input + outer.begin * count_, outer.end - outer.begin, count_, count_};
      tensors.best_of_rows(contest, rows, places + outer.begin);
    }
  }

  const Kernels& kernels_;
  ArgExtreme op_;
  int64_t count_;
  int64_t inner_;
  Partition outer_;
  Partition columns_;
};

class BestByteTask final : public Task {
 public:
  BestByteTask(const Machine& machine, const Operation& operation) : kernels_(machine.kernels) {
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
  if (op != nullptr && is_ranked_f32(operation))
    return plain_workload<BestFloatTask>(machine, "extremes");
  if (op == nullptr || !is_byte(operation.in[0].dtype) || operation.in[0].rank() == 0)
    return nullptr;
  const Shape& shape = operation.in[0].shape;
  if (resolve_axis(op->axis, shape.rank()) + 1 != shape.rank() || !shape.back().is_constant() ||
      shape.back().value() > 1 << Extremes::position_bits) {
    return nullptr;
  }
  return plain_workload<BestByteTask>(machine, "extremes");
}

}  // namespace whimbrel::cpu
