#include "backends/opencl/workloads/geometry.h"

#include <algorithm>

#include "core/text.h"
#include "ops/nn/sliding.h"
#include "ops/spatial/conv_transpose.h"
#include "whimbrel/ops/math.h"
#include "whimbrel/ops/quantization.h"

namespace whimbrel::opencl {
namespace {

WindowAxis window_axis(const Operation& operation, size_t axis, int64_t input) {
  if (const auto* pool = operation.op.as<Pool>()) {
    return Window(*pool).resolve(axis, input, pool->kernel[axis]);
  }
  const int64_t kernel = operation.in[1].shape[axis + 2].value();
  if (const auto* transposed = operation.op.as<ConvTranspose>()) {
    const SpreadAxis spread(*transposed, axis, input, kernel);
    return {input,         spread.output.value(), kernel,
            spread.stride, spread.dilation,       spread.crop_begin.value()};
  }
  const Conv conv = *as_conv(operation.op);
  return Window(conv, operation.in[0].rank() - 2).resolve(axis, input, kernel);
}

// One past the last input that a window reads.
int64_t reach_of(const WindowAxis& axis) {
  return (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1 - axis.pad_begin;
}

}  // namespace

std::optional<Conv> as_conv(const Op& op) {
  if (const auto* conv = op.as<Conv>()) return *conv;
  if (const auto* conv = op.as<IntegerConv>()) return conv->on_floats();
  if (const auto* conv = op.as<ConvTranspose>()) {
    return Conv{.groups = conv->groups, .layout = conv->layout};
  }
  return std::nullopt;
}

Geometry::Geometry(const Operation& operation) : is_transposed(operation.op.is<ConvTranspose>()) {
  const auto* pool = operation.op.as<Pool>();
  layout = pool != nullptr ? pool->layout : as_conv(operation.op)->layout;
  const Extents shape = shape_of(operation.in[0]);
  const ImageStrides strides(shape, layout);
  image_pitch = strides.batch;
  channel_pitch = strides.channel;
  const size_t count = shape.size() - 2;
  for (size_t axis = 0; axis < count; ++axis) {
    const size_t place = max_spatial_axes - count + axis;
    const WindowAxis& along = axes.at(place) =
        window_axis(operation, axis, shape[first_spatial_axis(layout) + axis]);
    pitches[place] = strides.spatial[axis];
    if (std::max(reach_of(along), along.input + along.pad_end) + along.pad_begin > INT32_MAX) {
      fail(ErrorCode::limit, "on OpenCL, an axis with its padding must be shorter than 2^31");
    }
  }
}

int64_t Geometry::taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }

bool Geometry::is_pointwise() const {
  return layout == Layout::channels_last && std::ranges::all_of(axes, [](const WindowAxis& axis) {
           return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 &&
                  axis.input == axis.output;
         });
}

void Geometry::define(Kernel& kernel) const {
  const auto define_vector = [&](std::string_view name, const auto& items, auto number) {
    kernel.define(name, fmt::format("((int3)({}))", join(items, ", ", number)));
  };
  for (const auto& [name, member] : {std::pair{"INPUT", &WindowAxis::input},
                                     {"OUTPUT", &WindowAxis::output},
                                     {"TAPS", &WindowAxis::kernel},
                                     {"STRIDE", &WindowAxis::stride},
                                     {"DILATION", &WindowAxis::dilation},
                                     {"PAD", &WindowAxis::pad_begin}}) {
    define_vector(name, axes, std::mem_fn(member));
  }
  define_vector("PADDED", axes,
                [](const WindowAxis& axis) { return axis.pad_begin + axis.input + axis.pad_end; });
  define_vector("PITCH", pitches, std::identity());
  kernel.define("IMAGE_PITCH", image_pitch);
  kernel.define("CHANNEL_PITCH", channel_pitch);
  kernel.define("IS_TRANSPOSED", is_transposed);
  kernel.define("IS_PADDED", std::ranges::any_of(axes, [](const WindowAxis& axis) {
                  return axis.pad_begin > 0 || reach_of(axis) > axis.input;
                }));
}

Result convolved(const Operation& operation, Layout layout) {
  const Operation main = main_of(operation);
  Result result = Result::of(operation, main.op.is<IntegerConv>() ? DType::i32 : main.in[0].dtype);
  result.move_axis_last(channel_axis(layout, result.shape.size()));
  if (main.in.has(2)) result.begin_with(Add{}, View::input(main, 2, result.shape.size()));
  return result;
}

}  // namespace whimbrel::opencl
