// The vision transforms that are not made of other operators. All sizes are passed as numbers, so
// a new size of picture builds no new program.

#include <bit>

#include "backends/opencl/queue.h"
#include "backends/opencl/workloads/workloads.h"
#include "core/strides.h"
#include "ops/vision/separable.h"
#include "ops/vision/warp.h"
#include "ops/vision/yuv.h"
#include "whimbrel/ops/vision.h"

namespace whimbrel::opencl {
namespace {

using Numbers = std::initializer_list<std::pair<std::string_view, int64_t>>;

// With an item for each level of a picture of this shape.
Launch launch(Kernel& kernel, const Extents& shape, const View& out, Numbers numbers) {
  for (const auto& [name, number] : numbers) kernel.number(number, name);
  kernel.number(shape[1], "width");
  kernel.number(shape[2], "channels");
  kernel.finish({shape, out, out.dtype}, 1);
  return kernel.launch_over(shape.product());
}

template <class T>
View table(Device& device, std::span<const T> numbers) {
  return View::of(device.upload(Tensor::of(std::vector<T>(numbers.begin(), numbers.end()))));
}

// One pass of filter_picture.cl.
struct Pass {
  const vision::Taps& taps;
  bool is_down;
  View from;
  int64_t origin;  // of `from`, along the pass
  Extents shape;
  View to;
  vision::Box box;
  int shift;
  int lowest;
  int highest;
};

Launch filter(Device& device, const Pass& pass, vision::Levels fill) {
  Kernel kernel(device, {"filter_picture"});
  kernel.operand("data", pass.from);
  kernel.operand("firsts", table<int32_t>(device, pass.taps.first));
  kernel.operand("weights", table<int16_t>(device, pass.taps.weights));
  return launch(kernel, pass.shape, pass.to,
                {{"is_down", pass.is_down},
                 {"pitch", pass.from.strides[0]},
                 {"origin", pass.origin},
                 {"taps", pass.taps.length},
                 {"weight_pitch", pass.taps.pitch()},
                 {"top", pass.box.top},
                 {"left", pass.box.left},
                 {"box_height", pass.box.height},
                 {"box_width", pass.box.width},
                 {"shift", pass.shift},
                 {"lowest", pass.lowest},
                 {"highest", pass.highest},
                 {"fill", std::bit_cast<uint32_t>(fill)}});
}

// The first pass makes only the lines that the second reads.
Launches filter_both_ways(const Job& job, const vision::Separable& both) {
  constexpr int fraction_bits = vision::Separable::fraction_bits;
  const vision::Taps& first = both.down_first ? both.rows : both.columns;
  const vision::Taps& second = both.down_first ? both.columns : both.rows;
  const int64_t origin = second.count() > 0 ? second.first.front() : 0;
  const int64_t lines = second.count() > 0 ? second.first.back() + second.length - origin : 0;
  const Extents shape = shape_of(job.operation.out[0]);
  const Extents half = both.down_first ? Extents{first.count(), lines, shape[2]}
                                       : Extents{lines, first.count(), shape[2]};
  View from = View::input(job.operation, 0);
  from.first = origin * from.strides[both.down_first ? 1 : 0];
  const View between{{Place::Kind::scratch}, DType::i16, strides_of(half)};

  Launches launches;
  launches.scratch_bytes = byte_size(between.dtype, half);
  if (half.product() > 0) {
    const Pass pass{first,
                    both.down_first,
                    from,
                    0,
                    half,
                    between,
                    {0, 0, half[0], half[1]},
                    first.bits - fraction_bits,
                    both.lowest(),
                    both.highest()};
    launches.list.push_back(filter(job.device(), pass, both.fill));
  }
  const vision::Box box{both.rows.before, both.columns.before, both.rows.count(),
                        both.columns.count()};
  const Pass pass{second,  !both.down_first,
                  between, origin,
                  shape,   View::output(job.operation),
                  box,     second.bits + fraction_bits,
                  0,       255};
  launches.list.push_back(filter(job.device(), pass, both.fill));
  return launches;
}

Launches plan_filter(const Job& job) {
  const Operation& operation = job.operation;
  const Extents shape = shape_of(operation.in[0]);
  std::pmr::memory_resource* memory = std::pmr::get_default_resource();
  if (const auto* blur = operation.op.as<vision::GaussianBlur>()) {
    return filter_both_ways(job, {*blur, {shape[0], shape[1]}, memory});
  }
  const Tensor placement = operation.in.has(1) ? operation.in.descriptor(1).constant : Tensor();
  return filter_both_ways(job, {{*operation.op.as<vision::Reframe>(), shape, placement}, memory});
}

// The filters of all boxes, as crop_pictures.cl reads them.
std::vector<int32_t> filters_of(const vision::CropAndResize& op, const Tensor& boxes,
                                vision::Size picture) {
  vision::check_boxes(boxes);
  std::vector<int32_t> words(boxes.shape()[0]);
  for (int64_t i = 0; i < boxes.shape()[0]; ++i) {
    const vision::Box box = vision::box_of(boxes.data<float>() + i * boxes.shape()[1], picture);
    vision::StackMemory memory;
    const vision::Separable both(
        {picture, box, vision::size_of(op.size), op.interpolation, op.convention}, memory.get());
    words[i] = static_cast<int32_t>(words.size());
    words.insert(words.end(), {both.down_first, both.lowest(), both.highest()});
    for (const vision::Taps* taps : {&both.rows, &both.columns}) {
      words.insert(words.end(), {static_cast<int32_t>(taps->length), taps->bits});
      for (int64_t output = 0; output < taps->count(); ++output) {
        words.push_back(taps->first[output]);
        words.insert(words.end(), taps->weights_of(output),
                     taps->weights_of(output) + taps->length);
      }
    }
  }
  return words;
}

// The weights need f64 to come out as on the CPU, so each run fetches the boxes to the host.
Launches plan_crops(const Job& job) {
  const auto& op = *job.operation.op.as<vision::CropAndResize>();
  const Extents picture = shape_of(job.operation.in[0]);
  const Extents shape = shape_of(job.operation.out[0]);
  Kernel kernel(job.device(), {"crop_pictures"});
  kernel.define("FRACTION_BITS", vision::Separable::fraction_bits);
  kernel.operand("data", View::input(job.operation, 0));
  kernel.operand("filters", {{Place::Kind::scratch}, DType::i32});
  kernel.number(picture.product(1), "pitch");
  kernel.number(shape[1], "height");
  kernel.number(shape[2], "width");
  kernel.number(shape[3], "channels");
  kernel.finish({shape, View::output(job.operation), DType::u8}, 1);

  Launches launches = kernel.launch_over(shape.product());
  // The widest filter, the cubic, reads four times the pixels that an output covers, or else four.
  const int64_t most_words = 8 + 4 * (picture[0] + picture[1]) + 6 * (shape[1] + shape[2]);
  launches.scratch_bytes = byte_size(DType::i32, {shape[0], most_words});
  launches.prepare = [op, picture](const Call& call) {
    Tensor boxes(DType::f32, call.in[1].shape());
    call.queue->copy(call.in[1], boxes);
    const std::vector<int32_t> words = filters_of(op, boxes, {picture[0], picture[1]});
    static_cast<DeviceQueue*>(call.queue)->upload(std::as_bytes(std::span(words)), call.scratch);
  };
  return launches;
}

template <class Operator>
Launches plan_warp(const Job& job) {
  const Extents shape = shape_of(job.operation.in[0]);
  const vision::Warp warp(*job.operation.op.as<Operator>(), {shape[0], shape[1]});
  Kernel kernel(job.device(), {"warp_picture"});
  kernel.define("FRACTION_BITS", vision::Warp::fraction_bits);
  kernel.operand("data", View::input(job.operation, 0));
  kernel.operand("matrix", table<int64_t>(job.device(), warp.matrix));
  return launch(kernel, shape_of(job.operation.out[0]), View::output(job.operation),
                {{"data_height", shape[0]},
                 {"data_width", shape[1]},
                 {"shift", warp.shift},
                 {"is_nearest", warp.is_nearest},
                 {"blends_border", warp.blends_border},
                 {"fill", std::bit_cast<uint32_t>(warp.fill)}});
}

Launches plan_from_yuv(const Job& job) {
  const vision::YuvFrame frame(*job.operation.op.as<vision::FromYuv>(),
                               shape_of(job.operation.in[0]));
  Kernel kernel(job.device(), {"from_yuv"});
  kernel.define("COEFFICIENT_BITS", vision::YuvFrame::coefficient_bits);
  kernel.define("SUM_BITS", vision::YuvFrame::sum_bits);
  kernel.operand("data", View::input(job.operation, 0));
  for (const auto& [name, plane] : {std::pair{"y", frame.y}, {"u", frame.u}, {"v", frame.v}}) {
    kernel.number(plane.start, fmt::format("{}_start", name));
    kernel.number(plane.stride, fmt::format("{}_stride", name));
    kernel.number(plane.step, fmt::format("{}_step", name));
  }
  return launch(kernel, shape_of(job.operation.out[0]), View::output(job.operation),
                {{"chroma_shift", frame.chroma_shift},
                 {"black", frame.black},
                 {"y_gain", frame.y_gain},
                 {"v_to_red", frame.v_to_red},
                 {"u_to_green", frame.u_to_green},
                 {"v_to_green", frame.v_to_green},
                 {"u_to_blue", frame.u_to_blue}});
}

}  // namespace

Planner picture_planner(const Op& op) {
  if (op.is<vision::Reframe>() || op.is<vision::GaussianBlur>()) return plan_filter;
  if (op.is<vision::CropAndResize>()) return plan_crops;
  if (op.is<vision::Rotate>()) return plan_warp<vision::Rotate>;
  if (op.is<vision::WarpPerspective>()) return plan_warp<vision::WarpPerspective>;
  return op.is<vision::FromYuv>() ? plan_from_yuv : nullptr;
}

}  // namespace whimbrel::opencl
