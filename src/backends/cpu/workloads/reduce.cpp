#include <algorithm>
#include <optional>

#include "backends/cpu/workloads/short_rows.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/math.h"

namespace whimbrel::cpu {
namespace {

// The reduced axes, if they are neighbours.
std::optional<Interval> reduced_axes(const Reduce& reduce, size_t rank) {
  if (reduce.axes.empty()) return Interval{0, static_cast<int64_t>(rank)};
  const auto resolve = [&](int64_t axis) { return static_cast<int64_t>(resolve_axis(axis, rank)); };
  const auto [first, last] = std::ranges::minmax(reduce.axes, {}, resolve);
  if (resolve(last) - resolve(first) + 1 != std::ssize(reduce.axes)) return std::nullopt;
  return Interval{resolve(first), resolve(last) + 1};
}

// The input is [outer, count, inner].
class ReduceTask final : public Task {
 public:
  ReduceTask(const Machine& machine, const Operation& operation) : kernels_(machine.kernels) {
    const Reduce& reduce = *operation.op.as<Reduce>();
    const Extents shape = operation.in[0].shape.extents();
    const auto [first, last] = reduced_axes(reduce, shape.size()).value();
    count_ = shape.product(first, last);
    inner_ = shape.product(last);
    outputs_ = shape.product(0, first) * inner_;
    if (reduce.reduction == Reduction::max) combine_ = Combine::max;
    if (reduce.reduction == Reduction::min) combine_ = Combine::min;
    if (reduce.reduction == Reduction::mean) scale_ = 1 / static_cast<float>(count_);

    const int64_t operations = 4 * shape.product() / kernels_.lanes;
    outer_ = share_out(machine, shape.product(0, first), operations);
    // With too few outer slices, each thread reduces a part of the count, which it has probably
    // just written, and the parts are combined afterwards.
    constexpr int64_t least_part = 16;
    parts_ = {count_, std::min(ceil_div(machine.threads_for(operations), outer_.size()),
                               count_ / least_part)};
    if (parts_.size() > 1) scratch_bytes = float_bytes(outputs_ * parts_.size());
  }

  void run(const Call& call) const override {
    const auto* input = call.in[0].data<float>();
    auto* output = call.out[0].data<float>();
    const bool is_split = parts_.size() > 1;
    float* results = is_split ? scratch_floats(call) : nullptr;
    call.threads.for_each(outer_.size() * parts_.size(), [&](int64_t piece, int /*thread*/) {
      const Interval outer = outer_[piece / parts_.size()];
      if (inner_ == 1 && count_ > 0 && is_short_row(count_)) {
        return for_rows_as_columns(
            kernels_, input, outer, count_, [&](int64_t row, Matrix strip, float*) {
              kernels_.reduce({combine_, strip.data, output + row, count_, strip.columns, scale_});
            });
      }
      if (!is_split) {
        return kernels_.reduce({combine_, input + outer.begin * count_ * inner_,
                                output + outer.begin * inner_, count_, inner_, scale_,
                                outer.end - outer.begin});
      }
      const int64_t part = piece % parts_.size();
      const auto [first, last] = parts_[part];
      for (int64_t i = outer.begin; i < outer.end; ++i) {
        kernels_.reduce({combine_, input + (i * count_ + first) * inner_,
                         results + part * outputs_ + i * inner_, last - first, inner_, 1});
      }
    });
    if (is_split) kernels_.reduce({combine_, results, output, parts_.size(), outputs_, scale_});
  }

 private:
  const Kernels& kernels_;
  Combine combine_ = Combine::sum;
  float scale_ = 1;
  int64_t count_;
  int64_t inner_;
  int64_t outputs_;
  Partition outer_;
  Partition parts_;
};

}  // namespace

std::unique_ptr<Workload> reduce_workload(Machine& machine, const Operation& operation) {
  const auto* reduce = operation.op.as<Reduce>();
  if (reduce == nullptr || reduce->reduction == Reduction::product || !is_ranked_f32(operation) ||
      !reduced_axes(*reduce, operation.in[0].rank())) {
    return nullptr;
  }
  return plain_workload<ReduceTask>(machine, "reduce");
}

}  // namespace whimbrel::cpu
