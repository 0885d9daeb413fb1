#include "backends/cpu/workloads/conv.h"
#include "backends/cpu/workloads/integer_product.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/integer_range.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

class PoolTask final : public Task {
 public:
  PoolTask(const Machine& machine, const Operation& operation)
      : kernels_(machine.kernels), integers_(machine.integers) {
    const Pool& pool = *operation.op.as<Pool>();
    const Geometry geometry(Window(pool), operation.in[0].shape.extents(), pool.kernel);
    job_ = {geometry.plane(), nullptr, nullptr, pool.pooling == Pooling::average,
            pool.count_padding};
    band_threads = pool.ceil_mode ? 0 : machine.threads;
    const auto& [y, x, channels] = job_.window;
    const int64_t taps = std::min(y.kernel, y.input) * std::min(x.kernel, x.input);
    lines_ = share_out(machine, geometry.batch * y.output,
                       geometry.output_pixels() * ceil_div(channels, kernels_.lanes) * 3 * taps);
  }

  void run(const Call& call) const override {
    if (call.in[0].dtype() != DType::f32) {
      const uint8_t flip = ByteForm::unsigned_of(call.in[0].dtype()).flip();
      return call.threads.for_each(lines_.size(), [&](int64_t piece, int /*thread*/) {
        integers_.max_pool(job_.window, flip, bytes_of(call.in[0]), bytes_of(call.out[0]),
                           lines_[piece]);
      });
    }
    PoolJob job = job_;
    job.input = call.in[0].data<float>();
    job.output = call.out[0].data<float>();
    call.threads.for_each(
        lines_.size(), [&](int64_t piece, int /*thread*/) { kernels_.pool(job, lines_[piece]); });
  }

 private:
  const Kernels& kernels_;
  const IntegerKernels& integers_;
  PoolJob job_{};
  Partition lines_;
};

}  // namespace

std::unique_ptr<Workload> pool_workload(Machine& machine, const Operation& operation) {
  const auto* pool = operation.op.as<Pool>();
  if (pool == nullptr || pool->layout != Layout::channels_last || pool->kernel.size() > 2 ||
      !(is_ranked_f32(operation) ||
        (is_byte(operation.in[0].dtype) && operation.in[0].shape.is_ranked()))) {
    return nullptr;
  }
  return plain_workload<PoolTask>(machine, "pool");
}

}  // namespace whimbrel::cpu
