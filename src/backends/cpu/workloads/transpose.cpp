#include <algorithm>

#include "backends/cpu/workloads/loop_nest.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::cpu {
namespace {

LoopNest nest_for(const Operation& operation) {
  const Extents dense = strides_of(operation.in[0].shape.extents());
  Extents strides;
  for (const int64_t axis : operation.op.as<Transpose>()->permutation(dense.size()))
    strides.push_back(dense[axis]);
  return {operation.out[0].shape.extents(), {strides}, 1};
}

// Moves planes spanned by the axis that is contiguous in the input and the one that is in the
// output. If those are one axis, planes of it and its neighbour are copied.
class TransposeTask final : public Task {
 public:
  TransposeTask(const Machine& machine, const Operation& operation)
      : kernels_(machine.kernels),
        nest_(nest_for(operation)),
        out_strides_(strides_of(nest_.shape)),
        planes_(nest_.shape) {
    const size_t last = nest_.shape.size() - 1;
    is_view = last == 0;
    if (is_view) return;
    across_ = std::min<size_t>(std::ranges::find(nest_.strides[0], 1) - nest_.strides[0].begin(),
                               last - 1);
    planes_[across_] = planes_[last] = 1;

    const int64_t operations = 8 * nest_.shape.product() / kernels_.lanes;
    shares_ = share_out(machine, planes_.product(), operations);
    const int64_t parts = ceil_div(machine.threads_for(operations), shares_.size());
    const bool cuts_rows = nest_.strides[0].back() != 1 && nest_.shape[last] > nest_.shape[across_];
    rows_ = {nest_.shape[last], cuts_rows ? parts : 1, max_lanes};
    columns_ = {nest_.shape[across_], cuts_rows ? 1 : parts, max_lanes};
  }

  void run(const Call& call) const override {
    const auto* input = call.in[0].data<float>();
    auto* output = call.out[0].data<float>();
    const Extents& in_strides = nest_.strides[0];
    const int64_t parts = rows_.size() * columns_.size();
    call.threads.for_each(shares_.size() * parts, [&](int64_t piece, int /*thread*/) {
      const Interval planes = shares_[piece / parts];
      const Interval rows = rows_[piece % rows_.size()];
      const Interval columns = columns_[piece % columns_.size()];
      Extents index = index_at(planes.begin, planes_);
      for (int64_t plane = planes.begin; plane < planes.end; ++plane, advance(index, planes_)) {
        const float* from = input + offset_of(index, in_strides);
        float* to = output + offset_of(index, out_strides_);
        if (in_strides.back() == 1) {
          kernels_.copy(from + columns.begin * in_strides[across_], in_strides[across_],
                        columns.end - columns.begin, rows.end,
                        to + columns.begin * out_strides_[across_], out_strides_[across_]);
        } else {
          kernels_.transpose(from + rows.begin * in_strides.back() + columns.begin,
                             in_strides.back(), rows.end - rows.begin, columns.end - columns.begin,
                             to + columns.begin * out_strides_[across_] + rows.begin,
                             out_strides_[across_]);
        }
      }
    });
  }

 private:
  const Kernels& kernels_;
  LoopNest nest_;
  Extents out_strides_;
  Extents planes_;
  size_t across_ = 0;  // the axis of a plane that is not the last
  Partition shares_;
  Partition rows_;  // of a plane of the input; at most one of these two has several pieces
  Partition columns_;
};

}  // namespace

std::unique_ptr<Workload> transpose_workload(Machine& machine, const Operation& operation) {
  if (!operation.op.is<Transpose>() || !is_ranked_f32(operation)) return nullptr;
  return plain_workload<TransposeTask>(machine, "transpose");
}

}  // namespace whimbrel::cpu
