#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/machine.h"
#include "backends/cpu/workloads/row_shuffle.h"
#include "core/claimed_memory.h"
#include "core/strides.h"
#include "ops/spatial/resampling.h"

namespace whimbrel::cpu {

/// From [blocks, inputs, row] to [blocks, outputs, row].
class ResamplingPass {
 public:
  ResamplingPass(const Machine& machine, const Resampling& along, int64_t blocks, int64_t row)
      : kernels_(machine.kernels),
        block_(along.input * row),
        outputs_(along.output),
        row_(row),
        outside_(static_cast<float>(along.op->outside)) {
    starts_.push_back(0);
    for (int64_t index = 0; index < outputs_; ++index) {
      const auto add_tap = [&](int64_t tap, double weight) {
        taps_.push_back({tap * row, static_cast<float>(weight)});
      };
      if (!along.is_outside(index)) along.for_each_tap(index, add_tap);
      starts_.push_back(std::ssize(taps_));
    }
    if (row == 1 && blocks > 1) shuffle_ = RowShuffle::of(kernels_, along.input, taps_, starts_);
    const int64_t cost = shuffle_ ? 1 : 4 + row / 4;
    pieces_ = share_out(machine, blocks * outputs_, blocks * std::ssize(taps_) * cost);
  }

  int64_t row() const { return row_; }
  /// Of the rows of all blocks.
  const Partition& pieces() const { return pieces_; }

  /// `out` is where the first of `rows` goes.
  void run(const float* in, Interval rows, float* out) const {
    const auto by_taps = [&](const Blend& blend, const float* x, Interval part, float* y) {
      row_ == 1 ? blend_elements(x, part, y) : kernels_.blend(blend, x, part, y);
    };
    const Interval whole{ceil_div(rows.begin, outputs_), rows.end / outputs_};
    if (!shuffle_ || whole.begin >= whole.end) return run(in, rows, out, by_taps);
    const auto place_of = [&](int64_t block) { return out + (block * outputs_ - rows.begin); };
    run(in, {rows.begin, whole.begin * outputs_}, out, by_taps);
    shuffle_->run(in + whole.begin * block_, whole.end - whole.begin, place_of(whole.begin));
    run(in, {whole.end * outputs_, rows.end}, place_of(whole.end), by_taps);
  }

  template <class In, class Out, class Kernel>
  void run(const In* in, Interval rows, Out* out, const Kernel& kernel) const {
    for (int64_t block = rows.begin / outputs_; block * outputs_ < rows.end; ++block) {
      const Interval part{std::max<int64_t>(rows.begin - block * outputs_, 0),
                          std::min(rows.end - block * outputs_, outputs_)};
      kernel(Blend{taps_.data(), starts_.data(), row_, outside_}, in + block * block_, part, out);
      out += (part.end - part.begin) * row_;
    }
  }

 private:
  void blend_elements(const float* x, Interval part, float* y) const {
    for (int64_t index = part.begin; index < part.end; ++index) {
      const std::span taps(taps_.data() + starts_[index], taps_.data() + starts_[index + 1]);
      float sum = taps.empty() ? outside_ : -0.0F;
      for (const Blend::Tap& tap : taps) sum += tap.weight * x[tap.offset];
      *y++ = sum;
    }
  }

  const Kernels& kernels_;
  int64_t block_;
  int64_t outputs_;
  int64_t row_;
  float outside_;
  std::pmr::vector<Blend::Tap> taps_{claimed_memory()};
  std::pmr::vector<int64_t> starts_{claimed_memory()};
  std::optional<RowShuffle> shuffle_;
  Partition pieces_;
};

/// The axes that change, in the order of their passes. Shrinking comes first, and the passes with
/// short rows run while the data is at its smallest.
inline std::vector<size_t> order_of_passes(std::span<const Resampling> axes) {
  std::vector<size_t> order;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].output < axes[axis].input) order.push_back(axis);
  }
  for (size_t axis = axes.size(); axis-- > 0;) {
    if (axes[axis].output >= axes[axis].input && !axes[axis].is_identity()) order.push_back(axis);
  }
  return order;
}

}  // namespace whimbrel::cpu
