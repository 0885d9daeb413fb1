// The operators that combine the elements of lines: reductions, softmax and layer normalisation.

#include <algorithm>
#include <limits>
#include <numeric>

#include "backends/opencl/print.h"
#include "backends/opencl/workloads/workloads.h"
#include "core/strides.h"
#include "ops/checks.h"
#include "whimbrel/ops/indexing.h"
#include "whimbrel/ops/nn.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel::opencl {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// The first input's axes, parted into those that number the lines and those that run along them.
struct Lines {
  Lines(const Operation& operation, const AxisSet& along)
      : starts(View::input(operation, 0)), steps(starts) {
    const Extents shape = shape_of(operation.in[0]);
    starts.strides = steps.strides = {};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      (along[axis] ? length : count).push_back(shape[axis]);
      (along[axis] ? steps : starts).strides.push_back(shape.product(axis + 1));
    }
  }

  // Lanes are added while they have work, and then while the device has room for them.
  int64_t lanes(const Device& device, int64_t items, int64_t width) const {
    const bool is_across = is_contiguous(count, starts);
    const int64_t runs = is_across ? length.product() : length.product() / width;
    const int64_t sharers = is_across ? count.product() / width : count.product();
    const int64_t room = device.limits.compute_units * 1024;
    int64_t lanes = 1;
    while (lanes < items && lanes < runs &&
           (sharers * lanes < room || (!is_across && lanes < 32 && 2 * lanes < runs))) {
      lanes *= 2;
    }
    return lanes;
  }

  std::optional<Launch> launch(Kernel& kernel, int64_t items, int64_t lanes,
                               int64_t sharers) const {
    kernel.define("LANES", lanes);
    kernel.define("ACROSS", is_contiguous(count, starts));
    kernel.define_index("LINE_AT", count, starts.strides);
    kernel.define_index("STEP_AT", length, steps.strides);
    kernel.number(length.product(), "length");
    return kernel.launch(ceil_div(sharers, items / lanes), items);
  }

  Extents count;
  Extents length;
  View starts;
  View steps;
};

AxisSet axes_between(size_t first, size_t last) {
  AxisSet axes;
  for (size_t axis = first; axis < last; ++axis) axes.set(axis);
  return axes;
}

void define_reduction(Kernel& kernel, Reduction reduction, DType dtype) {
  if (reduction == Reduction::max || reduction == Reduction::min) {
    const bool is_max = reduction == Reduction::max;
    kernel.define("total_t", names_of(dtype).value);
    kernel.define("COMBINE", is_max ? "MAXIMUM" : "MINIMUM");
    const double lowest = dtype == DType::boolean ? 0 : -infinity;
    kernel.define("IDENTITY", literal(is_max ? lowest : infinity, dtype));
  } else {
    kernel.define("total_t", is_float(dtype) ? total_type(dtype) : "ulong");
    kernel.define("COMBINE", reduction == Reduction::product ? "PRODUCT" : "SUM");
    kernel.define("IDENTITY", reduction == Reduction::product);
  }
  std::string_view conclusion = "(total)";
  if (reduction == Reduction::mean) {
    conclusion = is_float(dtype)      ? "((total) / length)"
                 : is_unsigned(dtype) ? "((total) / max(length, 1U))"
                                      : "((long)(total) / max(length, 1U))";
  }
  kernel.define("CONCLUDE(total)", conclusion);
}

Launch reduce(Device& device, const Lines& lines, Reduction reduction, const Result& result,
              const ArgExtreme* seeks_place = nullptr) {
  const DType dtype = lines.starts.dtype;
  const int64_t limit = is_contiguous(lines.count, lines.starts) && seeks_place == nullptr ? 4 : 1;
  const int64_t width = result.widest_run(widest_run(lines.count, lines.starts, limit));
  Kernel kernel(device, {"lanes", "reduce"});
  kernel.operand("data", lines.starts, width);
  define_reduction(kernel, reduction, dtype);
  if (seeks_place != nullptr) {
    kernel.define("CHOOSE_PLACE", seeks_place->last_of_ties ? "max" : "min");
    kernel.define("NO_PLACE", seeks_place->last_of_ties ? "0" : "INT_MAX");
  }
  kernel.number(lines.count.product(), "count");
  kernel.finish(result, width);
  return fit_groups(usual_items(device), [&](int64_t items) {
    Kernel sized = kernel;
    return lines.launch(sized, items, lines.lanes(device, items, width),
                        lines.count.product() / width);
  });
}

// The result's axes from `row_axes` on are those of the lines.
Launch normalize(Device& device, Kernel& kernel, const Lines& lines, const Result& result,
                 size_t row_axes) {
  const int64_t limit =
      is_contiguous(lines.length, lines.steps) ? preferred_width(lines.steps.dtype) : 1;
  const int64_t width = result.widest_run(std::gcd(limit, lines.length.product()));
  kernel.operand("data", lines.starts, width);
  kernel.number(lines.count.product(), "lines");
  kernel.finish(result, width, row_axes);
  return fit_groups(usual_items(device), [&](int64_t items) {
    const int64_t lanes = lines.lanes(device, items, width);
    Kernel sized = kernel;
    sized.define("ROUNDS", ceil_div(lines.length.product(), lanes * width));
    return lines.launch(sized, items, lanes, lines.count.product());
  });
}

}  // namespace

Launches plan_reduce(const Job& job) {
  const Operation main = main_of(job.operation);
  const size_t rank = main.in[0].rank();
  if (const auto* op = main.op.as<ArgExtreme>()) {
    return reduce(job.device(), {main, AxisSet().set(resolve_axis(op->axis, rank))},
                  op->smallest ? Reduction::min : Reduction::max,
                  Result::of(job.operation, DType::i64), op);
  }
  const Reduce& op = *main.op.as<Reduce>();
  const Lines lines(main, op.axes.empty() ? AxisSet().set() : resolve_axes(op.axes, rank));
  return reduce(job.device(), lines, op.reduction, Result::of(job.operation, main.in[0].dtype));
}

// The extremes go to scratch memory. Each step is rounded to f32, as in DynamicRange.
Launches plan_dynamic_quantize(const Job& job) {
  const Operation& operation = job.operation;
  const DynamicQuantize& op = *operation.op.as<DynamicQuantize>();
  const size_t rank = operation.in[0].rank();
  const Lines lines(operation, axes_between(op.by_row ? rank - 1 : 0, rank));
  const Extents rows = shape_of(operation.out[1]);
  const Extents spread = broadcast_strides(rows, rank);
  const View lows{{Place::Kind::scratch}, DType::f32, strides_of(rows)};
  const View highs{lows.place, DType::f32, lows.strides, round_up(rows.product(), 16)};

  const Expression x = Expression::input(0);
  const Expression y = Expression::input(1);
  const Expression scale = op.symmetric ? maximum(-x, y) / 127 : (y - x) / 255;
  const Expression zero = op.symmetric ? 128 : round(-x / y);
  const Expression steps = round(x / y);
  const Expression shifted =
      select(equal(steps, steps), steps, 0) + cast(Expression::input(2), DType::f32);
  const View scales = View::output(operation, 1);
  const View zeros = View::output(operation, 2);

  Device& device = job.device();
  Launches launches;
  launches.scratch_bytes = 2 * highs.first * sizeof(float);
  launches.list = {
      reduce(device, lines, Reduction::min, {rows, lows, DType::f32, minimum(x, 0)}),
      reduce(device, lines, Reduction::max, {rows, highs, DType::f32, maximum(x, 0)}),
      map(device, {rows, scales, {}, select(equal(scale, 0), 1, scale), {lows, highs}, true}),
      map(device, {rows, zeros, {}, cast(zero, DType::u8), {lows, scales}})};
  if (const Extents shape = shape_of(operation.in[0]); shape.product() > 0) {
    const std::vector<View> operands{View::input(operation, 0),
                                     {scales.place, DType::f32, spread},
                                     {zeros.place, DType::u8, spread}};
    launches.list.push_back(
        map(device, {shape, View::output(operation), {}, cast(shifted, DType::u8), operands}));
  }
  return launches;
}

Launches plan_softmax(const Job& job) {
  const Operation main = main_of(job.operation);
  const size_t axis = resolve_axis(main.op.as<Softmax>()->axis, main.in[0].rank());
  Result result = Result::of(job.operation, main.in[0].dtype);
  result.move_axis_last(axis);
  Kernel kernel(job.device(), {"lanes", "normalize_lines"});
  kernel.define("IS_SOFTMAX", true);
  return normalize(job.device(), kernel, {main, AxisSet().set(axis)}, result,
                   result.shape.size() - 1);
}

Launches plan_layer_norm(const Job& job) {
  const Operation main = main_of(job.operation);
  const LayerNorm& op = *main.op.as<LayerNorm>();
  const size_t rank = main.in[0].rank();
  const size_t axis = resolve_axis(op.axis, rank);
  const DType dtype = main.in[0].dtype;
  Result result = Result::of(job.operation, dtype);
  if (main.in.has(2)) result.begin_with(Add{}, View::input(main, 2, rank));
  if (main.in.has(1)) result.begin_with(Mul{}, View::input(main, 1, rank));
  Kernel kernel(job.device(), {"lanes", "normalize_lines"});
  kernel.define("IS_SOFTMAX", false);
  kernel.define("EPSILON", literal(op.epsilon, dtype == DType::f64 ? dtype : DType::f32));
  return normalize(job.device(), kernel, {main, axes_between(axis, rank)}, result, axis);
}

}  // namespace whimbrel::opencl
