// Gather, GatherElements and GatherND differ only in where they find their indices and data.

#include <numeric>

#include "backends/opencl/workloads/workloads.h"
#include "core/strides.h"
#include "core/text.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::opencl {
namespace {

// The indices choose among the data's axes [first_axis, last_axis). The strides go with `shape`.
struct Gathering {
  size_t first_axis = 0;
  size_t last_axis = 0;
  Extents shape{};
  Extents data_strides{};
  Extents index_strides{};
};

Gathering gathering_of(const Operation& operation) {
  const Extents data = shape_of(operation.in[0]);
  const Extents indices = shape_of(operation.in[1]);
  if (const auto* op = operation.op.as<GatherElements>()) {
    const size_t axis = resolve_axis(op->axis, data.size());
    Extents strides = strides_of(data);
    strides[axis] = 0;
    return {axis, axis + 1, indices, strides, strides_of(indices)};
  }
  if (const auto* op = operation.op.as<GatherND>()) {
    const auto first = static_cast<size_t>(op->batch_dims);
    const size_t last = first + indices.back();
    return {
        first,
        last,
        {data.product(0, first), indices.product(first, indices.size() - 1), data.product(last)},
        {data.product(first), 0, 1},
        {indices.product(first), indices.back(), 0}};
  }
  const size_t axis = resolve_axis(operation.op.as<Gather>()->axis, data.size());
  return {axis,
          axis + 1,
          {data.product(0, axis), indices.product(), data.product(axis + 1)},
          {data.product(axis), 0, 1},
          {0, 1, 0}};
}

}  // namespace

Launches plan_gather(const Job& job) {
  const Operation& operation = job.operation;
  const Gathering gathering = gathering_of(operation);
  const Extents shape = shape_of(operation.in[0]);
  const Extents chosen = part_of(shape, gathering.first_axis, gathering.last_axis);
  const int64_t block = shape.product(gathering.last_axis);
  const View data = View::input(operation, 0).as_bits();
  const int64_t width =
      operation.op.is<GatherElements>() ? 1 : std::gcd(block, preferred_width(data.dtype));

  Kernel kernel(job.device(), {"gather"});
  kernel.operand("data", data, width);
  kernel.operand("indices", View::input(operation, 1));
  kernel.operand("fault", {{Place::Kind::fault}, DType::i32});
  kernel.define_index("DATA_AT", gathering.shape, gathering.data_strides);
  kernel.define_index("INDEX_AT", gathering.shape, gathering.index_strides);
  kernel.define("COORDINATES", chosen.size());
  kernel.define("EXTENTS", chosen.empty() ? "0" : join(chosen, ", ", [&](int64_t n) {
                  return kernel.number(n);
                }));
  kernel.define("INDICES_ARE_SIGNED", !is_unsigned(operation.in[1].dtype));
  kernel.number(block, "block_pitch");
  const Result result = Result::moving(shape_of(operation.out[0]), View::output(operation));
  kernel.finish(result, width);
  return kernel.launch_over(result.shape.product(), width);
}

}  // namespace whimbrel::opencl
