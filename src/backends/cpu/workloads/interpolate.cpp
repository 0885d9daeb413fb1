// Resamples one axis at a time, from tables of taps. All that lies after the axis is a contiguous
// row, so the layout does not matter. The last pass runs an epilogue on each strip while that is in
// the cache, so a large quantised result never exists as floats.

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "backends/cpu/epilogue_recipe.h"
#include "backends/cpu/tile_program.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/check.h"
#include "core/strides.h"
#include "ops/spatial/resampling.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::cpu {
namespace {

// From [blocks, inputs, row] to [blocks, outputs, row].
class Pass {
 public:
  Pass(const Machine& machine, const Resampling& along, int64_t blocks, int64_t row)
      : kernels_(machine.kernels),
        block_(along.input * row),
        outputs_(along.output),
        row_(row),
        outside_(static_cast<float>(along.op->outside)) {
    for (int64_t index = 0; index < outputs_; ++index) {
      const auto add_tap = [&](int64_t tap, double weight) {
        taps_.push_back({tap * row, static_cast<float>(weight)});
      };
      if (!along.is_outside(index)) along.for_each_tap(index, add_tap);
      starts_.push_back(std::ssize(taps_));
      only_picks_ &= std::ssize(taps_) == index + 1;
    }
    pieces_ = share_out(machine, blocks * outputs_, blocks * std::ssize(taps_) * (4 + row / 4));
  }

  int64_t row() const { return row_; }
  /// Of the rows of all blocks.
  const Partition& pieces() const { return pieces_; }

  /// `out` is where the first of `rows` goes.
  void run(const float* in, Interval rows, float* out) const {
    for (int64_t block = rows.begin / outputs_; block * outputs_ < rows.end; ++block) {
      const Interval part{std::max<int64_t>(rows.begin - block * outputs_, 0),
                          std::min(rows.end - block * outputs_, outputs_)};
      if (row_ == 1) {
        blend_elements(in + block * block_, part, out);
      } else {
        kernels_.blend({taps_.data(), starts_.data(), row_, outside_}, in + block * block_, part,
                       out);
      }
      out += (part.end - part.begin) * row_;
    }
  }

 private:
  void blend_elements(const float* x, Interval part, float* y) const {
    if (only_picks_) {
      for (int64_t index = part.begin; index < part.end; ++index) *y++ = x[taps_[index].offset];
      return;
    }
    for (int64_t index = part.begin; index < part.end; ++index) {
      const std::span taps(taps_.data() + starts_[index], taps_.data() + starts_[index + 1]);
      float sum = taps.empty() ? outside_ : 0;
      for (const Blend::Tap& tap : taps) sum += tap.weight * x[tap.offset];
      *y++ = sum;
    }
  }

  const Kernels& kernels_;
  int64_t block_;
  int64_t outputs_;
  int64_t row_;
  float outside_;
  bool only_picks_ = true;
  std::vector<Blend::Tap> taps_;
  std::vector<int64_t> starts_{0};
  Partition pieces_;
};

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
    // Shrinking comes first, and the passes with short rows run while the data is at its smallest.
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axes[axis].output < axes[axis].input) add_pass(axis);
    }
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (axes[axis].output >= axes[axis].input && !axes[axis].is_identity()) add_pass(axis);
    }
    if (epilogue_ && passes_.empty()) add_pass(0);
    is_view = passes_.empty();
    between_ = passes_.size() > 2 ? 2 * half_ : half_;
    if (epilogue_) strip_ = round_up(std::max<int64_t>(passes_.back().row(), 2048), max_lanes);
    scratch_bytes = float_bytes(between_ + machine.threads * strip_);
  }

  void run(const Call& call) const override {
    const auto* from = call.in[0].data<float>();
    for (int64_t i = 0; i < std::ssize(passes_); ++i) {
      const Pass& pass = passes_[i];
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
  void finish(const Call& call, const Pass& pass, const float* from) const {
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
  std::vector<Pass> passes_;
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
