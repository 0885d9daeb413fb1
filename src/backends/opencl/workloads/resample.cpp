// Pad and Interpolate change one axis after another, each by a table that the reference code fills.

#include <algorithm>
#include <numeric>

#include "backends/opencl/workloads/workloads.h"
#include "core/strides.h"
#include "ops/spatial/resampling.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::opencl {
namespace {

// Both are [new extent, taps]. Without weights, each position has one source, or -1 for the filler.
struct Table {
  size_t axis = 0;
  Tensor sources;
  Tensor weights{};
};

Launch resample(const Job& job, const Table& table, const Extents& shape, const View& from,
                const Result& result) {
  const int64_t inner = shape.product(table.axis + 1);
  const int64_t width = std::gcd(inner, preferred_width(result.out.dtype));
  Kernel kernel(job.device(), {"resample"});
  kernel.operand("data", table.weights ? from : from.as_bits(), width);
  kernel.operand("sources", View::of(job.device().upload(table.sources)));
  if (table.weights) kernel.operand("weights", View::of(job.device().upload(table.weights)));
  const bool has_filler = job.operation.op.is<Pad>() && job.operation.in.has(2);
  if (has_filler) kernel.operand("filler", View::input(job.operation, 2).as_bits());
  kernel.define("FILLER", has_filler ? "filler[0]" : "0");
  kernel.define("BLENDS", static_cast<bool>(table.weights));
  kernel.number(shape[table.axis], "extent");
  kernel.number(result.shape[table.axis], "new_extent");
  kernel.number(inner, "inner");
  kernel.number(table.sources.size() / result.shape[table.axis], "taps");
  kernel.finish(result, width);
  return kernel.launch_over(result.shape.product(), width);
}

Launches resample_all(const Job& job, const std::vector<Table>& tables) {
  Launches launches;
  launches.is_view = tables.empty();
  Extents shape = shape_of(job.operation.in[0]);
  View from = View::input(job.operation, 0);
  for (const Table& table : tables) {
    Extents next = shape;
    next[table.axis] = table.sources.shape()[0];
    View to = View::output(job.operation);
    if (&table != &tables.back()) {
      const DType dtype = table.weights ? table.weights.dtype() : to.dtype;
      const auto first = static_cast<int64_t>(launches.scratch_bytes / size_of(dtype));
      to = {{Place::Kind::scratch}, dtype, strides_of(next), first};
      launches.scratch_bytes += round_up(byte_size(dtype, next), tensor_alignment);
      if (next.product() > INT32_MAX) fail(ErrorCode::limit, "a step of {} is too large", next);
    }
    Result result = Result::moving(next, to);
    if (table.weights) {
      const Expression x = Expression::input(0);
      result = {next, to, table.weights.dtype(), cast(is_float(to.dtype) ? x : round(x), to.dtype)};
    }
    if (next.product() > 0) launches.list.push_back(resample(job, table, shape, from, result));
    shape = next;
    from = to;
  }
  return launches;
}

Table table_of(const Resampling& along, size_t axis, DType dtype) {
  int64_t taps = 1;
  for (int64_t i = 0; i < along.output; ++i) {
    int64_t count = 0;
    along.for_each_tap(i, [&](int64_t, double) { taps = std::max(taps, ++count); });
  }
  Tensor sources(DType::i32, {along.output, taps});
  std::ranges::fill(sources.values<int32_t>(), -1);
  Tensor weights = Tensor::zeros(DType::f64, sources.shape());
  for (int64_t i = 0; i < along.output; ++i) {
    int64_t next = i * taps;
    along.for_each_tap(i, [&](int64_t source, double weight) {
      sources.data<int32_t>()[next] = static_cast<int32_t>(source);
      weights.data<double>()[next++] = weight;
    });
  }
  if (along.op->sampling == Sampling::nearest) return {axis, sources};
  // Integers are blended as the reference kernel does it, so that they round alike.
  const bool needs_f64 = dtype == DType::f64 || !is_float(dtype);
  return {axis, sources, needs_f64 ? weights : evaluate(Cast{DType::f32}, {weights})[0]};
}

}  // namespace

Launches plan_pad(const Job& job) {
  const Extents shape = shape_of(job.operation.in[0]);
  const Tensor& amounts = job.operation.in.descriptor(1).constant;
  std::vector<Table> tables;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const std::vector<int64_t> ends{amounts.integer_at(axis),
                                    amounts.integer_at(shape.size() + axis)};
    if (ends[0] == 0 && ends[1] == 0) continue;
    std::vector<int32_t> numbers(shape[axis]);
    std::iota(numbers.begin(), numbers.end(), 0);
    const std::vector inputs{Tensor::of(numbers), Tensor::of(ends), Tensor::scalar<int32_t>(-1)};
    tables.push_back({axis, evaluate(job.operation.op, inputs)[0]});
  }
  return resample_all(job, tables);
}

Launches plan_interpolate(const Job& job) {
  const Operation& operation = job.operation;
  const auto axes = Resampling::of(*operation.op.as<Interpolate>(), shape_of(operation.in[0]),
                                   shape_of(operation.out[0]), operation.in.descriptor(1).constant,
                                   {}, operation.in[0].dtype);
  std::vector<Table> tables;
  for (size_t axis = operation.in[0].rank(); axis-- > 0;) {
    if (!axes[axis].is_identity())
      tables.push_back(table_of(axes[axis], axis, operation.in[0].dtype));
  }
  return resample_all(job, tables);
}

}  // namespace whimbrel::opencl
