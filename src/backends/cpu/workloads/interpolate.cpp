// Resamples one axis at a time, from tables of taps. All that lies after the axis is a contiguous
// row, so the layout does not matter. The loops are bound by memory, and need no wider vectors.

#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "ops/spatial/resampling.h"

namespace whimbrel::cpu {
namespace {

// From [blocks, inputs, row] to [blocks, outputs, row].
class Pass {
 public:
  Pass(const Machine& machine, const Resampling& along, int64_t blocks, int64_t row)
      : block_(along.input * row), outputs_(along.output), row_(row) {
    for (int64_t index = 0; index < outputs_; ++index) {
      along.for_each_tap(index, [&](int64_t tap, double weight) {
        taps_.push_back({tap * row, static_cast<float>(weight)});
      });
      starts_.push_back(taps_.size());
    }
    rows_ = share_out(machine, blocks * outputs_, blocks * std::ssize(taps_) * (4 + row / 2));
  }

  void run(ThreadPool& threads, const float* in, float* out) const {
    threads.for_each(rows_.size(), [&](int64_t piece, int /*thread*/) {
      const Interval rows = rows_[piece];
      for (int64_t block = rows.begin / outputs_; block * outputs_ < rows.end; ++block) {
        const Interval part{std::max<int64_t>(rows.begin - block * outputs_, 0),
                            std::min(rows.end - block * outputs_, outputs_)};
        const float* x = in + block * block_;
        float* y = out + block * outputs_ * row_;
        row_ == 1 ? blend_elements(x, y, part) : blend_rows(x, y, part);
      }
    });
  }

 private:
  struct Tap {
    int64_t offset;
    float weight;
  };

  std::span<const Tap> taps_of(int64_t index) const {
    return {taps_.data() + starts_[index], taps_.data() + starts_[index + 1]};
  }

  void blend_elements(const float* x, float* y, Interval part) const {
    if (std::ssize(taps_) == outputs_) {
      for (int64_t index = part.begin; index < part.end; ++index) y[index] = x[taps_[index].offset];
      return;
    }
    for (int64_t index = part.begin; index < part.end; ++index) {
      float sum = 0;
      for (const Tap& tap : taps_of(index)) sum += tap.weight * x[tap.offset];
      y[index] = sum;
    }
  }

  void blend_rows(const float* x, float* y, Interval part) const {
    for (int64_t index = part.begin; index < part.end; ++index) {
      const std::span<const Tap> taps = taps_of(index);
      float* out = y + index * row_;
      const Tap a = taps[0];
      if (taps.size() == 1) {
        std::copy_n(x + a.offset, row_, out);
        continue;
      }
      const Tap b = taps[1];
      for (int64_t i = 0; i < row_; ++i)
        out[i] = a.weight * x[a.offset + i] + b.weight * x[b.offset + i];
      for (const Tap tap : taps.subspan(2)) {
        for (int64_t i = 0; i < row_; ++i) out[i] += tap.weight * x[tap.offset + i];
      }
    }
  }

  int64_t block_;
  int64_t outputs_;
  int64_t row_;
  std::vector<Tap> taps_;
  std::vector<size_t> starts_{0};  // of each output's taps
  Partition rows_;
};

class InterpolateTask final : public Task {
 public:
  InterpolateTask(const Machine& machine, const Operation& operation) {
    Extents shape = operation.in[0].shape.extents();
    const auto axes =
        Resampling::of(*operation.op.as<Interpolate>(), shape, operation.out[0].shape.extents(),
                       operation.in.descriptor(1).constant, {});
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
    is_view = passes_.empty();
    scratch_bytes = float_bytes(passes_.size() > 2 ? 2 * half_ : half_);
  }

  void run(const Call& call) const override {
    const auto* from = call.in[0].data<float>();
    for (int64_t i = 0; i < std::ssize(passes_); ++i) {
      float* to = i + 1 == std::ssize(passes_) ? call.out[0].data<float>()
                                               : scratch_floats(call) + i % 2 * half_;
      passes_[i].run(call.threads, from, to);
      from = to;
    }
  }

 private:
  std::vector<Pass> passes_;
  int64_t half_ = 0;  // the floats of the largest result between two passes
};

}  // namespace

std::unique_ptr<Workload> interpolate_workload(Machine& machine, const Operation& operation) {
  const auto* op = operation.op.as<Interpolate>();
  if (op == nullptr || op->coordinates == Coordinates::region ||
      operation.in[0].dtype != DType::f32) {
    return nullptr;
  }
  return plain_workload<InterpolateTask>(machine, "interpolate");
}

}  // namespace whimbrel::cpu
