// Reframe, GaussianBlur and CropAndResize.

#include <memory_resource>
#include <optional>

#include "backends/cpu/workloads/vision/resampler.h"
#include "backends/cpu/workloads/vision/workloads.h"
#include "core/claimed_memory.h"
#include "core/strides.h"
#include "passes/rewrites.h"

namespace whimbrel::cpu {
namespace {

using vision::Separable;

// A FromYuv and the Reframe that alone reads it.
struct ReframeYuv {
  Op convert;
  Op reframe;
  WHIMBREL_OPERATOR(ReframeYuv, convert, reframe)

  static constexpr Traits traits{.any_rank = true};
  Type infer(const Inputs& in) const {
    const Descriptor picture{convert.infer(in)[0].type};
    const Descriptor* const inputs[] = {&picture};
    return reframe.infer(Inputs(inputs))[0].type;
  }
};

Lines lines_of(const Tensor& picture) {
  return {picture.values<uint8_t>(), picture.shape()[2], picture.shape().product(1)};
}

std::optional<vision::YuvFrame> frame_of(const Operation& operation) {
  const auto* fused = operation.op.as<ReframeYuv>();
  if (fused == nullptr) return std::nullopt;
  return vision::YuvFrame(*fused->convert.as<vision::FromYuv>(), operation.in[0].shape.extents());
}

Separable filter_of(const Operation& operation, const std::optional<vision::YuvFrame>& frame) {
  std::pmr::memory_resource* heap = claimed_memory();
  if (frame) {
    return {{*operation.op.as<ReframeYuv>()->reframe.as<vision::Reframe>(), frame->size}, heap};
  }
  const Extents shape = operation.in[0].shape.extents();
  if (const auto* blur = operation.op.as<vision::GaussianBlur>()) {
    return {*blur, {shape[0], shape[1]}, heap};
  }
  const Tensor placement = operation.in.has(1) ? operation.in.descriptor(1).constant : Tensor();
  return {{*operation.op.as<vision::Reframe>(), shape, placement}, heap};
}

class FilterTask final : public Task {
 public:
  FilterTask(const Machine& machine, const Operation& operation)
      : frame_(frame_of(operation)),
        filter_(filter_of(operation, frame_)),
        resampler_(*machine.kernels.pictures, filter_, operation.out[0].shape[2].value()),
        // Neighbouring pieces filter some rows twice, so there are few of them.
        rows_(filter_.rows.count(), machine.threads_for(resampler_.operations() / 2)) {
    scratch_bytes = rows_.size() * resampler_.working_bytes();
  }

  void run(const Call& call) const override {
    const Lines input = frame_ ? Lines{.bytes = call.in[0].values<uint8_t>(), .frame = &*frame_}
                               : lines_of(call.in[0]);
    const vision::Target output = filter_.fill_border(vision::target_of(call.out[0]));
    std::byte* work = call.scratch.bytes().data();
    call.threads.for_each(rows_.size(), [&](int64_t piece, int /*thread*/) {
      resampler_.run(input, output, rows_[piece], work + piece * resampler_.working_bytes());
    });
  }

 private:
  std::optional<vision::YuvFrame> frame_;
  Separable filter_;
  Resampler resampler_;
  Partition rows_;
};

// Threads take whole boxes. The weights depend on those, so each run works them out.
class CropAndResizeTask final : public Task {
 public:
  CropAndResizeTask(const Machine& machine, const Operation& operation)
      : kernels_(*machine.kernels.pictures),
        op_(*operation.op.as<vision::CropAndResize>()),
        size_(vision::size_of(op_.size)),
        room_(room_for(operation.in[0].shape.extents())) {
    scratch_bytes = machine.threads * room_;
  }

  void run(const Call& call) const override {
    const Tensor& boxes = call.in[1];
    vision::check_boxes(boxes);
    const Lines input = lines_of(call.in[0]);
    const vision::Size whole{call.in[0].shape()[0], call.in[0].shape()[1]};
    std::byte* scratch = call.scratch.bytes().data();
    call.threads.for_each(boxes.shape()[0], [&](int64_t i, int thread) {
      std::pmr::monotonic_buffer_resource memory(scratch + thread * room_, room_);
      const vision::Box box = vision::box_of(boxes.data<float>() + i * boxes.shape()[1], whole);
      const Separable filter({whole, box, size_, op_.interpolation, op_.convention}, &memory);
      const Resampler resampler(kernels_, filter, input.channels);
      resampler.run(input, vision::target_of(call.out[0], i), {0, size_.height},
                    static_cast<std::byte*>(memory.allocate(resampler.working_bytes(), 64)));
    });
  }

 private:
  // Enough for the tables and rows of any box but a sliver, which then takes more from the heap.
  int64_t room_for(const Extents& picture) const {
    const int64_t sides = picture[0] + picture[1] + size_.height + size_.width;
    const int64_t ring = 16 * (picture[0] / size_.height + 4) * (size_.width + 64) * picture[2];
    const int64_t turned = op_.interpolation == vision::Interpolation::bicubic
                               ? 2 * picture.product() + size_.height * size_.width * picture[2]
                               : 0;
    return round_up(64 * sides + std::min(ring, 16 * picture.product()) + turned + (16 << 10), 64);
  }

  const PictureKernels& kernels_;
  const vision::CropAndResize& op_;
  vision::Size size_;
  int64_t room_;  // of the scratch memory, for each thread
};

}  // namespace

void fuse_yuv(Graph& graph, const std::string& backend) {
  rewrite_nodes(graph, [&](Builder& builder, Node node) -> Value {
    if (node.backend() != backend || !node.op().is<vision::Reframe>() || node.input(1)) return {};
    const Node producer = node.input(0).producer();
    if (produced_by<vision::FromYuv>(node.input(0)) == nullptr || producer.backend() != backend ||
        !node.input(0).sole_consumer()) {
      return {};
    }
    return builder.add(ReframeYuv{producer.op(), node.op()}, {producer.input(0)});
  });
}

std::unique_ptr<Workload> resample_workload(Machine& machine, const Operation& operation) {
  const Op& op = operation.op;
  if (op.is<vision::CropAndResize>()) return plain_workload<CropAndResizeTask>(machine, "resample");
  if (!op.is<vision::Reframe>() && !op.is<ReframeYuv>() && !op.is<vision::GaussianBlur>()) {
    return nullptr;
  }
  return plain_workload<FilterTask>(machine, "resample");
}

}  // namespace whimbrel::cpu
