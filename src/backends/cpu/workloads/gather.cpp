// Gather checks its indices first, as work that threads share must not fail.

#include "backends/cpu/workloads/workloads.h"
#include "core/dispatch.h"
#include "core/strides.h"
#include "ops/shape/indices.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::cpu {
namespace {

// The data is [rows, extent, run].
class GatherTask final : public Task {
 public:
  GatherTask(const Machine& machine, const Operation& operation) : kernels_(machine.kernels) {
    const Extents shape = operation.in[0].shape.extents();
    const size_t axis = resolve_axis(operation.op.as<Gather>()->axis, shape.size());
    const int64_t rows = shape.product(0, axis);
    extent_ = shape[axis];
    run_ = shape.product(axis + 1) * static_cast<int64_t>(size_of(operation.in[0].dtype));
    count_ = operation.in[1].shape.product().value();
    const int64_t operations = rows * count_ * (2 + 2 * run_ / kernels_.lanes);
    rows_ = share_out(machine, rows, operations);
    indices_ = share_out(machine, count_, operations / rows_.size());
    scratch_bytes = byte_size(DType::i64, {count_});
  }

  void run(const Call& call) const override {
    auto* offsets = reinterpret_cast<int64_t*>(call.scratch.bytes().data());
    visit_integer(call.in[1].dtype(), [&]<class Index>(Index) {
      const auto* indices = call.in[1].data<Index>();
      for (int64_t i = 0; i < count_; ++i) offsets[i] = resolve_index(indices[i], extent_) * run_;
    });
    call.threads.for_each(rows_.size() * indices_.size(), [&](int64_t piece, int /*thread*/) {
      const auto [row, last_row] = rows_[piece / indices_.size()];
      const auto [first, last] = indices_[piece % indices_.size()];
      kernels_.pick({.from = call.in[0].bytes().data() + row * extent_ * run_,
                     .to = call.out[0].bytes().data() + (row * count_ + first) * run_,
                     .run = run_,
                     .rows = {last_row - row, extent_ * run_, count_ * run_},
                     .offsets = offsets + first,
                     .count = last - first});
    });
  }

 private:
  const Kernels& kernels_;
  int64_t extent_;
  int64_t run_;  // in bytes
  int64_t count_;
  Partition rows_;
  Partition indices_;
};

}  // namespace

std::unique_ptr<Workload> gather_workload(Machine& machine, const Operation& operation) {
  return operation.op.is<Gather>() ? plain_workload<GatherTask>(machine, "gather") : nullptr;
}

}  // namespace whimbrel::cpu
