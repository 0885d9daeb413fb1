// Resamples bytes in exactly two passes, with exact 32-bit sums between them.

#include <algorithm>

#include "backends/cpu/workloads/integer_product.h"
#include "backends/cpu/workloads/resampling_pass.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/integer_range.h"

namespace whimbrel::cpu {
namespace {

class IntegerInterpolateTask final : public Task {
 public:
  IntegerInterpolateTask(const Machine& machine, const Operation& operation)
      : kernels_(machine.integers), flip_(ByteForm::unsigned_of(operation.in[0].dtype).flip()) {
    Extents shape = operation.in[0].shape.extents();
    const auto axes =
        Resampling::of(*operation.op.as<Interpolate>(), shape, operation.out[0].shape.extents(),
                       operation.in.descriptor(1).constant, {}, operation.in[0].dtype);
    for (const size_t axis : order_of_passes(std::span(axes).first(shape.size()))) {
      passes_.emplace_back(machine, axes[axis], shape.product(0, axis), shape.product(axis + 1));
      shape[axis] = axes[axis].output;
      // The second pass reads a few vectors at once, perhaps past the end.
      if (passes_.size() == 1) scratch_bytes = float_bytes(shape.product() + 4 * max_lanes);
    }
    is_view = passes_.empty();
    if (passes_.size() == 1)
      passes_.emplace_back(machine, Resampling{axes[0].op}, 1, shape.product());
  }

  void run(const Call& call) const override {
    auto* between = reinterpret_cast<int32_t*>(call.scratch.bytes().data());
    run(call, passes_[0], bytes_of(call.in[0]), between, kernels_.blend_from_bytes);
    run(call, passes_[1], between, bytes_of(call.out[0]), kernels_.blend_to_bytes);
  }

 private:
  template <class In, class Out, class Kernel>
  void run(const Call& call, const ResamplingPass& pass, const In* in, Out* out,
           Kernel kernel) const {
    call.threads.for_each(pass.pieces().size(), [&](int64_t piece, int /*thread*/) {
      const Interval rows = pass.pieces()[piece];
      pass.run(in, rows, out + rows.begin * pass.row(),
               [&](const Blend& blend, const In* x, Interval part, Out* y) {
                 kernel(blend, part, flip_, x, y);
               });
    });
  }

  const IntegerKernels& kernels_;
  uint8_t flip_;
  std::vector<ResamplingPass> passes_;
};

int64_t most_changed_axes(const Interpolate& op, const Inputs& in) {
  const Shape& from = in[0].shape;
  const Tensor& target = in.descriptor(1).constant;
  if (!target || !from.is_ranked() || op.aspect != Aspect::stretch)
    return op.axes.empty() ? static_cast<int64_t>(max_rank) : std::ssize(op.axes);
  int64_t count = 0;
  for (int64_t entry = 0; entry < target.size(); ++entry) {
    const Dim& extent = from[resampled_axis(op, entry, from.rank())];
    const bool stays = is_float(target.dtype()) ? target.number_at(entry) == 1
                                                : extent == Dim(target.integer_at(entry));
    count += stays ? 0 : 1;
  }
  return count;
}

}  // namespace

std::unique_ptr<Workload> integer_interpolate_workload(Machine& machine,
                                                       const Operation& operation) {
  const auto* op = operation.op.as<Interpolate>();
  const bool suits =
      op != nullptr && is_byte(operation.in[0].dtype) && op->coordinates != Coordinates::region &&
      (op->sampling == Sampling::nearest || has_fixed_weights(*op, operation.in[0].dtype)) &&
      most_changed_axes(*op, operation.in) <= 2;
  return suits ? plain_workload<IntegerInterpolateTask>(machine, "integer interpolate") : nullptr;
}

}  // namespace whimbrel::cpu
