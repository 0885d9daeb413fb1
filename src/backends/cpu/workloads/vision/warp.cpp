// The kernel blends the pixels whose four neighbours lie in the picture. The few along the
// picture's border are left to the reference.

#include "ops/vision/warp.h"

#include <array>
#include <cstring>

#include "backends/cpu/workloads/vision/workloads.h"

namespace whimbrel::cpu {
namespace {

using vision::Warp;

static_assert(Samples::fraction_bits == Warp::fraction_bits);

Warp warp_of(const Operation& operation) {
  const Extents shape = operation.in[0].shape.extents();
  if (const auto* rotate = operation.op.as<vision::Rotate>())
    return {*rotate, {shape[0], shape[1]}};
  return {*operation.op.as<vision::WarpPerspective>(), {shape[0], shape[1]}};
}

class WarpTask final : public Task {
 public:
  WarpTask(const Machine& machine, const Operation& operation)
      : kernels_(*machine.kernels.pictures), warp_(warp_of(operation)) {
    const Extents shape = operation.out[0].shape.extents();
    rows_ = share_out(machine, shape[0], 8 * shape[0] * shape[1]);
  }

  void run(const Call& call) const override {
    const vision::Source input = vision::source_of(call.in[0]);
    const vision::Target output = vision::target_of(call.out[0]);
    vision::fill_pixels(output, warp_.fill);
    call.threads.for_each(rows_.size(), [&](int64_t piece, int /*thread*/) {
      for (int64_t y = rows_[piece].begin; y < rows_[piece].end; ++y) warp_row(input, output, y);
    });
  }

 private:
  void warp_row(const vision::Source input, const vision::Target output, int64_t y) const {
    const Warp warp = warp_;  // which the stores then cannot change
    const int64_t rounding = warp.is_nearest ? Warp::one / 2 : 0;
    const int64_t fraction = warp.is_nearest ? 0 : Warp::one - 1;
    // The kernel reads four bytes for a pixel.
    const int64_t end_offset = (input.height - 1) * input.stride - input.channels - 3;

    Samples samples{};
    int64_t pending = 0;  // pixels that lie side by side
    const auto flush = [&](int64_t end) {
      if (pending == 0) return;
      std::array<uint8_t, Samples::capacity * vision::max_channels + picture_slack> pixels;
      kernels_.sample(samples, input.data, input.stride, input.channels, pixels.data());
      std::memcpy(output.at(y, end - pending), pixels.data(), pending * input.channels);
      pending = 0;
    };
    for (int64_t x = 0; x < output.width; ++x) {
      const Warp::Position at = warp.position(y, x);
      const int64_t row = (at.y + rounding) >> Warp::fraction_bits;
      const int64_t column = (at.x + rounding) >> Warp::fraction_bits;
      const auto lies_in = [&](int64_t margin) {
        return row >= -margin && row < input.height - 1 + margin && column >= -margin &&
               column < input.width - 1 + margin;
      };
      if (lies_in(0) && row * input.stride + column * input.channels < end_offset) {
        samples.offsets[pending] = row * input.stride + column * input.channels;
        samples.right[pending] = at.x & fraction;
        samples.down[pending] = at.y & fraction;
        if (++pending == Samples::capacity) flush(x + 1);
        continue;
      }
      flush(x);
      if (lies_in(1)) warp.sample(input, at, output.at(y, x));
    }
    flush(output.width);
  }

  const PictureKernels& kernels_;
  Warp warp_;
  Partition rows_;
};

}  // namespace

std::unique_ptr<Workload> warp_workload(Machine& machine, const Operation& operation) {
  if (!operation.op.is<vision::Rotate>() && !operation.op.is<vision::WarpPerspective>()) {
    return nullptr;
  }
  return plain_workload<WarpTask>(machine, "warp");
}

}  // namespace whimbrel::cpu
