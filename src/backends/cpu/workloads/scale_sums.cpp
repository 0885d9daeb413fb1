// The FixedPointScale that ends each product of a network with 16-bit activations.

#include <algorithm>
#include <vector>

#include "backends/cpu/kernels/tensors.h"
#include "backends/cpu/workloads/tensor_workloads.h"
#include "core/integer_range.h"
#include "core/strides.h"
#include "ops/quantization/fixed_point.h"
#include "whimbrel/ops/fixed_point.h"

namespace whimbrel::cpu {
namespace {

class ScaleSumsTask final : public Task {
 public:
  ScaleSumsTask(const Machine& machine, const Operation& operation)
      : kernels_(*machine.kernels.tensors), size_(operation.out[0].shape.extents().product()) {
    const FixedPointScale& op = *operation.op.as<FixedPointScale>();
    // Short lists are repeated, so that each call has whole vectors to work on.
    for (int64_t i = 0; i < round_up(16 * max_lanes, std::ssize(op.scales)); ++i) {
      const FixedPoint fixed(op.scales[i % op.scales.size()]);
      multipliers_.push_back(fixed.short_multiplier() << op.left_shift);
      shifts_.push_back(15 - fixed.shift);
      halves_.push_back(int64_t{1} << (shifts_.back() - 1));
    }
    const auto [low, high] = IntegerRange::of(op.to).narrowed(op.min, op.max);
    job_ = {multipliers_.data(), halves_.data(), shifts_.data(), op.zero_point, low, high};
    pieces_ = share_out(machine, size_, 2 * size_, std::ssize(shifts_));
  }

  void run(const Call& call) const override {
    const auto* sums = call.in[0].data<int64_t>();
    auto* out = call.out[0].data<int16_t>();
    call.threads.for_each(pieces_.size(), [&](int64_t piece, int /*thread*/) {
      for (auto [at, end] = pieces_[piece]; at < end; at += std::ssize(shifts_))
        kernels_.scale_sums(job_, sums + at, std::min(end - at, std::ssize(shifts_)), out + at);
    });
  }

 private:
  const TensorKernels& kernels_;
  int64_t size_;
  std::vector<int64_t> multipliers_;
  std::vector<int64_t> halves_;
  std::vector<int64_t> shifts_;
  SumScaling job_{};
  Partition pieces_;
};

}  // namespace

std::unique_ptr<Workload> scale_sums_workload(Machine& machine, const Operation& operation) {
  const auto* op = operation.op.as<FixedPointScale>();
  if (op == nullptr || op->scaling != Scaling::short_multiplier || op->to != DType::i16 ||
      operation.in[0].dtype != DType::i64) {
    return nullptr;
  }
  return plain_workload<ScaleSumsTask>(machine, "fixed point");
}

}  // namespace whimbrel::cpu
