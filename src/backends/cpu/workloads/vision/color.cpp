// ConvertColor and FromYuv.

#include "ops/vision/color.h"

#include <algorithm>

#include "backends/cpu/workloads/vision/workloads.h"

namespace whimbrel::cpu {
namespace {

using vision::YuvFrame;

static_assert(Recoloring::luma_bits == vision::ChannelMap::luma_bits);
static_assert(YuvRow::coefficient_bits == YuvFrame::coefficient_bits);
static_assert(YuvRow::sum_bits == YuvFrame::sum_bits);

class RecolorTask final : public Task {
 public:
  RecolorTask(const Machine& machine, const Operation& operation)
      : kernels_(*machine.kernels.pictures) {
    const vision::ChannelMap map(*operation.op.as<vision::ConvertColor>());
    job_.inputs = map.inputs;
    job_.outputs = map.outputs;
    job_.is_luma = map.is_luma;
    std::ranges::copy(map.sources, job_.sources);
    std::ranges::copy(map.luma_weights, job_.luma_weights);
    const int64_t count = operation.in[0].shape.extents().product() / map.inputs;
    pixels_ = share_out(machine, count, count / 4, 64);
  }

  void run(const Call& call) const override {
    const auto* in = call.in[0].data<uint8_t>();
    auto* out = call.out[0].data<uint8_t>();
    call.threads.for_each(pixels_.size(), [&](int64_t piece, int /*thread*/) {
      const auto [begin, end] = pixels_[piece];
      kernels_.recolor(job_, in + begin * job_.inputs, end - begin, out + begin * job_.outputs);
    });
  }

 private:
  const PictureKernels& kernels_;
  Recoloring job_{};
  Partition pixels_;
};

class YuvTask final : public Task {
 public:
  YuvTask(const Machine& machine, const Operation& operation)
      : kernels_(*machine.kernels.pictures),
        frame_(*operation.op.as<vision::FromYuv>(), operation.in[0].shape.extents()),
        rows_(share_out(machine, frame_.size.height, frame_.size.height * frame_.size.width / 2)) {}

  void run(const Call& call) const override {
    const std::span bytes = call.in[0].values<uint8_t>();
    const vision::Target output = vision::target_of(call.out[0]);
    call.threads.for_each(rows_.size(), [&](int64_t piece, int /*thread*/) {
      for (int64_t y = rows_[piece].begin; y < rows_[piece].end; ++y) {
        convert_yuv(kernels_, frame_, bytes, y, 0, output.width, output.at(y, 0));
      }
    });
  }

 private:
  const PictureKernels& kernels_;
  YuvFrame frame_;
  Partition rows_;
};

}  // namespace

void convert_yuv(const PictureKernels& kernels, const YuvFrame& frame,
                 std::span<const uint8_t> bytes, int64_t row, int64_t column, int64_t count,
                 uint8_t* rgb) {
  const int64_t chroma_row = row >> frame.chroma_shift;
  const int64_t last = (column + count - 1) / 2;
  const bool nears_end =
      std::max(frame.u.at(chroma_row, last), frame.v.at(chroma_row, last)) + 16 > std::ssize(bytes);
  int64_t quick = count / 2 * 2 - (nears_end ? YuvRow::least_count : 0);
  if (quick < YuvRow::least_count) quick = 0;
  if (quick > 0) {
    kernels.yuv_to_rgb(
        {&bytes[frame.y.at(row, column)], &bytes[frame.u.at(chroma_row, column / 2)],
         &bytes[frame.v.at(chroma_row, column / 2)], frame.y.step, frame.u.step, frame.black,
         frame.y_gain, frame.v_to_red, frame.u_to_green, frame.v_to_green, frame.u_to_blue},
        quick, rgb);
  }
  for (int64_t x = quick; x < count; ++x) frame.convert(bytes.data(), row, column + x, rgb + 3 * x);
}

std::unique_ptr<Workload> color_workload(Machine& machine, const Operation& operation) {
  if (operation.op.is<vision::FromYuv>()) return plain_workload<YuvTask>(machine, "yuv");
  if (!operation.op.is<vision::ConvertColor>()) return nullptr;
  return plain_workload<RecolorTask>(machine, "recolor");
}

}  // namespace whimbrel::cpu
