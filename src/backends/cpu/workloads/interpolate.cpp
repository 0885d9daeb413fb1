// Resamples one axis at a time, from tables of taps. All that lies after the axis is a contiguous
// row, so the layout does not matter. The last pass runs an epilogue on each strip while that is in
// the cache, so a large quantised result never exists as floats.

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "backends/cpu/epilogue_recipe.h"
#include "backends/cpu/tile_program.h"
#include "backends/cpu/workloads/resampling_pass.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/check.h"
#include "core/strides.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::cpu {
namespace {

// Nothing unless there is one, and its further inputs are floats of the output's shape.
std::optional<TileProgram> epilogue_of(const Operation& operation) {
  const auto* fused = operation.op.as<WithEpilogue>();
  if (fused == nullptr) return std::nullopt;
  std::vector<DType> dtypes{DType::f32};
  for (size_t i = fused->op_inputs; i < operation.in.size(); ++i) {
    const Type& extra = operation.in[i];
    if (extra.dtype != DType::f32 || extra.shape != operation.out[0].shape) return std::nullopt;
    dtypes.push_back(DType::f32);
  }
  if (dtypes.size() > TileProgram::max_operands) return std::nullopt;
  return compile_tile_program(flatten(fused->epilogue, dtypes));
}

class InterpolateTask final : public Task {
 public:
  InterpolateTask(const Machine& machine, const Operation& operation)
      : kernels_(machine.kernels), epilogue_(epilogue_of(operation)) {
    require(epilogue_ || operation.op.is<Interpolate>(), "the operands of its epilogue are not {}",
            operation.out[0].shape);
    const Operation main = main_operation(operation);
    own_inputs_ = main.in.size();
    Extents shape = main.in[0].shape.extents();
    const auto axes = Resampling::of(*main.op.as<Interpolate>(), shape, main.out[0].shape.extents(),
                                     main.in.descriptor(1).constant,
                                     main.in.has(2) ? main.in.descriptor(2).constant : Tensor());
    const auto add_pass = [&](size_t axis) {
      if (!passes_.empty()) half_ = std::max(half_, round_up(shape.product(), max_lanes));
      passes_.emplace_back(machine, axes[axis], shape.product(0, axis), shape.product(axis + 1));
      shape[axis] = axes[axis].output;
    };
    std::ranges::for_each(order_of_passes(std::span(axes).first(shape.size())), add_pass);
    if (epilogue_ && passes_.empty()) add_pass(0);
    is_view = passes_.empty();
    between_ = passes_.size() > 2 ? 2 * half_ : half_;
    if (epilogue_) strip_ = round_up(std::max<int64_t>(passes_.back().row(), 2048), max_lanes);
    scratch_bytes = float_bytes(between_ + machine.threads * strip_);
  }

  void run(const Call& call) const override {
    const auto* from = call.in[0].data<float>();
    for (int64_t i = 0; i < std::ssize(passes_); ++i) {
      const ResamplingPass& pass = passes_[i];
      const bool is_last = i + 1 == std::ssize(passes_);
      if (is_last && epilogue_) return finish(call, pass, from);
      float* to = is_last ? call.out[0].data<float>() : scratch_floats(call) + i % 2 * half_;
      call.threads.for_each(pass.pieces().size(), [&](int64_t piece, int /*thread*/) {
        const Interval rows = pass.pieces()[piece];
        pass.run(from, rows, to + rows.begin * pass.row());
      });
      from = to;
    }
  }

 private:
  void finish(const Call& call, const ResamplingPass& pass, const float* from) const {
    if (call.out[0].size() == 0) return;
    const int64_t height = strip_ / pass.row();
    call.threads.for_each(pass.pieces().size(), [&](int64_t piece, int thread) {
      float* strip = scratch_floats(call) + between_ + thread * strip_;
      const Interval rows = pass.pieces()[piece];
      for (int64_t top = rows.begin; top < rows.end; top += height) {
        const int64_t bottom = std::min(top + height, rows.end);
        pass.run(from, {top, bottom}, strip);
        run_epilogue(call, strip, top * pass.row(), (bottom - top) * pass.row());
      }
    });
  }

  void run_epilogue(const Call& call, const float* strip, int64_t first, int64_t count) const {
    std::array<TileOperand, TileProgram::max_operands> operands{{{strip, count}}};
    int used = 1;
    for (const Tensor& extra : call.in.subspan(own_inputs_)) {
      operands[used++] = {extra.data<float>() + first, count};
    }
    std::byte* out = call.out[0].bytes().data() + first * size_of(call.out[0].dtype());
    kernels_.elementwise(*epilogue_, operands.data(), used, out, count, {0, 1}, {0, count});
  }

  const Kernels& kernels_;
  std::optional<TileProgram> epilogue_;
  size_t own_inputs_ = 0;
  std::vector<ResamplingPass> passes_;
  int64_t half_ = 0;     // the floats of the largest result between two passes
  int64_t between_ = 0;  // of all such results
  int64_t strip_ = 0;    // of each thread
};

}  // namespace

bool has_interpolate_kernel(const Operation& operation) {
  const Operation main = main_operation(operation);
  return main.op.is<Interpolate>() && main.in[0].dtype == DType::f32 &&
         (!main.in.has(2) || main.in.descriptor(2).constant) &&
         (operation.op.is<Interpolate>() || epilogue_of(operation));
}

std::unique_ptr<Workload> interpolate_workload(Machine& machine, const Operation& operation) {
  if (!has_interpolate_kernel(operation)) return nullptr;
  return plain_workload<InterpolateTask>(machine, "interpolate");
}

}  // namespace whimbrel::cpu
