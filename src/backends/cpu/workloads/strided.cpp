// Transpose, Slice and Expand, whose outputs are their inputs read under other strides.

#include "backends/cpu/workloads/box_copy.h"
#include "backends/cpu/workloads/workloads.h"
#include "core/strides.h"
#include "ops/shape/sources.h"

namespace whimbrel::cpu {
namespace {

Strided source_of(const Operation& operation) {
  const Extents in = operation.in[0].shape.extents();
  const Extents out = operation.out[0].shape.extents();
  if (const auto* transpose = operation.op.as<Transpose>()) return source_of(*transpose, in);
  if (const auto* slice = operation.op.as<Slice>()) {
    return source_of(*slice, in, operation.in.descriptor(1).constant, out);
  }
  return {broadcast_strides(in, out.size())};
}

class StridedTask final : public Task {
 public:
  StridedTask(const Machine& machine, const Operation& operation)
      : copy_(machine, operation.out[0].dtype, operation.out[0].shape.extents(),
              source_of(operation), {strides_of(operation.out[0].shape.extents())}) {
    is_view =
        copy_.is_one_run() && operation.in[0].shape.product() == operation.out[0].shape.product();
  }

  void run(const Call& call) const override {
    copy_.run(call.in[0].bytes().data(), call.out[0].bytes().data(), call.threads);
  }

 private:
  BoxCopy copy_;
};

}  // namespace

std::unique_ptr<Workload> strided_workload(Machine& machine, const Operation& operation) {
  if (operation.op.is<Transpose>()) return plain_workload<StridedTask>(machine, "transpose");
  if (!operation.op.is<Slice>() && !operation.op.is<Expand>()) return nullptr;
  return plain_workload<StridedTask>(machine, "strided copy");
}

}  // namespace whimbrel::cpu
