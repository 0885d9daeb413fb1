// Pools, and the convolutions whose filters each read one channel.

#include <limits>
#include <numeric>

#include "backends/opencl/print.h"
#include "backends/opencl/workloads/geometry.h"
#include "backends/opencl/workloads/workloads.h"
#include "core/strides.h"
#include "whimbrel/ops/shape.h"
#include "whimbrel/ops/spatial.h"

namespace whimbrel::opencl {
namespace {

// Longer strips share more loads, but leave fewer items to fill the device with.
int64_t strip_length(const Device& device, const Geometry& geometry, int64_t items) {
  const WindowAxis& across = geometry.axes.back();
  if (across.kernel <= across.stride) return 1;
  const int64_t room = device.limits.compute_units * 512;
  for (const int64_t strip : {4, 2}) {
    if (across.output >= strip && items / strip >= room) return strip;
  }
  return 1;
}

Launch slide(Device& device, Kernel& kernel, const Operation& main, const Geometry& geometry,
             const Result& result, int64_t width) {
  const int64_t channels = result.shape.back();
  const int64_t items = result.shape.product() / width;
  const int64_t strip = strip_length(device, geometry, items);
  const int64_t row_length = geometry.axes.back().output;
  geometry.define(kernel);
  kernel.operand("data", View::input(main, 0), width);
  kernel.define("CHANNELS", channels);
  kernel.define("STRIP", strip);
  kernel.define("UNROLLS_TAPS", geometry.taps() <= 49 && device.info.is_gpu);
  kernel.finish(result, width, result.shape.size() - 1);
  return kernel.launch_over(items / row_length * ceil_div(row_length, strip));
}

int64_t channels_at_once(const Geometry& geometry, const Result& result) {
  if (geometry.layout == Layout::channels_first) return 1;
  return result.widest_run(std::gcd(result.shape.back(), 4));
}

}  // namespace

Launches plan_pool(const Job& job) {
  const Operation main = main_of(job.operation);
  const Pool& pool = *main.op.as<Pool>();
  const Geometry geometry(main);
  const Result result = convolved(job.operation, geometry.layout);
  const DType dtype = main.in[0].dtype;
  const bool is_mean = pool.pooling == Pooling::average;
  const double lowest = dtype == DType::boolean ? 0 : -std::numeric_limits<double>::infinity();

  Kernel kernel(job.device(), {"geometry", "slide"});
  kernel.define("total_t", names_of(dtype).value);
  kernel.define("IDENTITY", literal(is_mean ? 0 : lowest, dtype));
  kernel.define("IS_MEAN", is_mean);
  kernel.define("COUNTS_PADDING", pool.count_padding);
  kernel.define("MULTIPLIER", 1);
  return slide(job.device(), kernel, main, geometry, result, channels_at_once(geometry, result));
}

bool is_depthwise(const Operation& operation) {
  const std::optional<Conv> conv = as_conv(operation.op);
  return conv && conv->groups > 1 && !operation.op.is<ConvTranspose>() &&
         operation.in[1].shape.is_ranked() && operation.in[1].shape[1] == 1;
}

// As [taps, filters].
Tensor pack_depthwise(const Operation& operation) {
  const Tensor& weights = operation.in.descriptor(1).constant;
  return evaluate(Transpose{},
                  {weights.reshaped({weights.shape()[0], weights.shape().product(1)})})[0];
}

Launches plan_depthwise(const Job& job) {
  const Operation main = main_of(job.operation);
  const Geometry geometry(main);
  const Result result = convolved(job.operation, geometry.layout);
  const int64_t filters = result.shape.back();
  const int64_t multiplier = filters / as_conv(main.op)->groups;
  const int64_t width = job.weights && multiplier == 1 ? channels_at_once(geometry, result) : 1;

  Kernel kernel(job.device(), {"geometry", "slide"});
  kernel.operand("weights", job.weights ? View::of(job.weights) : View::input(main, 1), width);
  kernel.define("TAP_PITCH", job.weights ? filters : 1);
  kernel.define("FILTER_PITCH", job.weights ? 1 : geometry.taps());
  if (main.in.has(3)) kernel.operand("data_zero", View::input(main, 3));
  if (main.in.has(4)) {
    const View zeros = View::input(main, 4, 1);
    kernel.operand("weights_zero", zeros);
    kernel.define_index("WEIGHT_ZERO_AT", {filters}, zeros.strides);
  }
  kernel.define("total_t", total_type(main.in[0].dtype));
  kernel.define("IDENTITY", 0);
  kernel.define("IS_MEAN", false);
  kernel.define("MULTIPLIER", multiplier);
  return slide(job.device(), kernel, main, geometry, result, width);
}

}  // namespace whimbrel::opencl
