#include <algorithm>
#include <optional>

#include "backends/cpu/workloads/conv.h"
#include "backends/cpu/workloads/integer_product.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/integer_range.h"
#include "core/strides.h"

namespace whimbrel::cpu {
namespace {

// One pool over one or two axes.
class Stage {
 public:
  Stage(const Machine& machine, const Pool& pool, const Window2D& window, int64_t batch)
      : machine_(machine),
        job_{window, nullptr, nullptr, pool.pooling == Pooling::average, pool.count_padding} {
    const auto& [y, x, channels] = window;
    const int64_t taps = std::min(y.kernel, y.input) * std::min(x.kernel, x.input);
    const int64_t vectors = batch * y.output * x.output * ceil_div(channels, machine.kernels.lanes);
    lines_ = share_out(machine, batch * y.output, vectors * 3 * taps);
  }

  void run(const Call& call, const std::byte* input, std::byte* output) const {
    PoolJob job = job_;
    job.input = reinterpret_cast<const float*>(input);
    job.output = reinterpret_cast<float*>(output);
    const DType dtype = call.in[0].dtype();
    call.threads.for_each(lines_.size(), [&](int64_t piece, int /*thread*/) {
      if (dtype == DType::f32) return machine_.kernels.pool(job, lines_[piece]);
      machine_.integers.max_pool(job.window, ByteForm::unsigned_of(dtype).flip(),
                                 reinterpret_cast<const uint8_t*>(input),
                                 reinterpret_cast<uint8_t*>(output), lines_[piece]);
    });
  }

 private:
  const Machine& machine_;
  PoolJob job_;
  Partition lines_;
};

// A volume is pooled through its depth first, with all of a plane taken for channels.
class PoolTask final : public Task {
 public:
  PoolTask(const Machine& machine, const Operation& operation) {
    const Pool& pool = *operation.op.as<Pool>();
    const Geometry geometry(Window(pool), operation.in[0].shape.extents(), pool.kernel);
    const Window2D plane = geometry.plane();
    const int64_t planes = geometry.batch * geometry.axes[0].output;
    if (pool.kernel.size() == 3) {
      Geometry depth = geometry;
      depth.axes[1] = geometry.axes[0];
      Window2D through = depth.plane();
      through.x = {.input = 1,
                   .output = 1,
                   .kernel = 1,
                   .stride = 1,
                   .dilation = 1,
                   .pad_begin = 0,
                   .pad_end = 0};
      through.channels *= plane.y.input * plane.x.input;
      depth_.emplace(machine, pool, through, geometry.batch);
      scratch_bytes = byte_size(operation.in[0].dtype, {planes, through.channels});
    }
    band_threads = pool.ceil_mode || depth_ ? 0 : machine.threads;
    planes_.emplace(machine, pool, plane, planes);
  }

  void run(const Call& call) const override {
    const std::byte* input = call.in[0].bytes().data();
    if (depth_) {
      depth_->run(call, input, call.scratch.bytes().data());
      input = call.scratch.bytes().data();
    }
    planes_->run(call, input, call.out[0].bytes().data());
  }

 private:
  std::optional<Stage> depth_;
  std::optional<Stage> planes_;
};

}  // namespace

std::unique_ptr<Workload> pool_workload(Machine& machine, const Operation& operation) {
  const auto* pool = operation.op.as<Pool>();
  if (pool == nullptr || pool->layout != Layout::channels_last || pool->kernel.size() > 3 ||
      !(is_ranked_f32(operation) ||
        (is_byte(operation.in[0].dtype) && operation.in[0].shape.is_ranked()))) {
    return nullptr;
  }
  return plain_workload<PoolTask>(machine, "pool");
}

}  // namespace whimbrel::cpu
