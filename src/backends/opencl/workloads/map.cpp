// Formulas, and the operators that move a regular pattern of elements.

#include <algorithm>
#include <numeric>

#include "backends/opencl/workloads/workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/shape.h"

namespace whimbrel::opencl {
namespace {

// What the reference kernel picks from the numbers of one axis tells where it starts, and its step.
View sliced(const Slice& slice, const Operation& operation) {
  const Extents shape = shape_of(operation.in[0]);
  const Tensor& starts = operation.in.descriptor(1).constant;
  const Tensor& ends = operation.in.descriptor(2).constant;
  View view = View::input(operation, 0);
  for (int64_t i = 0; i < starts.size(); ++i) {
    const size_t axis = resolve_axis(slice.axes.empty() ? i : slice.axes[i], shape.size());
    const int64_t step = slice.steps.empty() ? 1 : slice.steps[i];
    std::vector<int32_t> numbers(shape[axis]);
    std::iota(numbers.begin(), numbers.end(), 0);
    const Tensor picked = evaluate(
        Slice{{0}, {step}}, {Tensor::of(numbers), Tensor::of<int64_t>({starts.integer_at(i)}),
                             Tensor::of<int64_t>({ends.integer_at(i)})})[0];
    view.first += picked.integer_at(0) * view.strides[axis];
    if (picked.size() > 1) view.strides[axis] *= step;
  }
  return view;
}

// Each part is a view of the whole, and goes to it or comes from it.
Launches copy_parts(const Job& job, int64_t axis, bool is_joined) {
  const Operation& operation = job.operation;
  View whole = is_joined ? View::output(operation) : View::input(operation, 0);
  const size_t along = resolve_axis(axis, whole.strides.size());
  Launches launches;
  for (size_t i = 0; i < (is_joined ? operation.in.size() : operation.out.size()); ++i) {
    const Extents shape = shape_of(is_joined ? operation.in[i] : operation.out[i]);
    if (shape.product() == 0) continue;
    launches.list.push_back(is_joined
                                ? copy(job.device(), shape, View::input(operation, i), whole)
                                : copy(job.device(), shape, whole, View::output(operation, i)));
    whole.first += shape.product(along);
  }
  return launches;
}

View source_of(const Job& job) {
  const Operation main = main_of(job.operation);
  if (const auto* slice = main.op.as<Slice>()) return sliced(*slice, main);
  if (main.op.is<Range>()) {
    const auto bound = [&](size_t i) { return main.in.descriptor(i).constant; };
    return View::of(job.device().upload(evaluate(main.op, {bound(0), bound(1), bound(2)})[0]));
  }
  View view = View::input(main, 0, main.out[0].rank());
  if (const auto* transpose = main.op.as<Transpose>()) {
    const Extents strides = view.strides;
    std::ranges::transform(transpose->permutation(strides.size()), view.strides.begin(),
                           [&](int64_t axis) { return strides[axis]; });
  }
  return view;
}

}  // namespace

Launch map(Device& device, const Result& result) {
  const int64_t width = result.widest_run(preferred_width(result.out.dtype));
  Kernel kernel(device, {"map"});
  kernel.finish(result, width);
  // Items of one element are done sooner than a GPU starts their work-groups.
  return kernel.launch_over(result.shape.product(), width, width == 1 ? 256 : 128);
}

Launch copy(Device& device, const Extents& shape, const View& from, const View& to) {
  return map(device, {.shape = shape, .out = to.as_bits(), .operands = {from.as_bits()}});
}

Launches plan_formula(const Job& job) {
  return map(job.device(), Result::of_formula(job.operation));
}

Launches plan_copy(const Job& job) {
  const Op& op = job.operation.op;
  if (const auto* concat = op.as<Concat>()) return copy_parts(job, concat->axis, true);
  if (const auto* split = op.as<Split>()) return copy_parts(job, split->axis, false);

  const View from = source_of(job);
  Result result = Result::of(job.operation, from.dtype);
  if (&main_of(job.operation).op != &op) {
    result.value.reset();
    result.operands.insert(result.operands.begin(), from);
    return map(job.device(), result);
  }
  Launches launches;
  launches.is_view =
      !op.is<Range>() && job.operation.in[0].shape.product() == result.shape.product() &&
      merged(result.shape, from.strides).size() == 1 && is_contiguous(result.shape, from);
  if (!launches.is_view) launches.list = {copy(job.device(), result.shape, from, result.out)};
  return launches;
}

}  // namespace whimbrel::opencl
