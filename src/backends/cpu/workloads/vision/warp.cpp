// The kernel blends the pixels whose four neighbours lie in the picture. The few along the
// picture's border are left to the reference.

#include "ops/vision/warp.h"

#include <array>
#include <cstring>

#include "backends/cpu/workloads/vision/workloads.h"
#include "core/strides.h"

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

// Warps stretches of a row, of up to `Samples::capacity` pixels.
template <int64_t channels>
class Stretches {
 public:
  Stretches(const PictureKernels& kernels, const Warp& warp, const vision::Source& input)
      : kernels_(kernels), warp_(warp), input_(input) {}

  // A warp keeps lines straight, so all of a stretch lies between its ends, unless the horizon
  // does.
  void run(int64_t y, int64_t x, int64_t count, uint8_t* out) {
    const Warp::Position first = warp_.position(y, x);
    const Warp::Position last = warp_.position(y, x + count - 1);
    if (warp_.is_unbroken(y, x, x + count - 1)) {
      if (is_inner(first) && is_inner(last)) {
        return warp_.is_nearest ? copy(y, x, count, out) : blend(y, x, count, out);
      }
      if (misses(first.y, last.y, input_.height) || misses(first.x, last.x, input_.width)) {
        return vision::fill_pixels({out, 1, count, channels}, warp_.fill);
      }
    }
    const int64_t half = count / 2;
    if (half <= 2) {
      for (int64_t i = 0; i < count; ++i) {
        warp_.sample(input_, warp_.position(y, x + i), out + i * channels);
      }
      return;
    }
    run(y, x, half, out);
    run(y, x + half, count - half, out + half * channels);
  }

 private:
  // Whether the eight bytes that are read of each of two rows lie in those rows.
  bool is_inner(Warp::Position at) const {
    return at.y >= 0 && at.y < (input_.height - 1) * Warp::one && at.x >= 0 &&
           at.x < (input_.width + 1 - ceil_div(8, channels)) * Warp::one;
  }

  static bool misses(int64_t from, int64_t to, int64_t extent) {
    return std::max(from, to) < -Warp::one || std::min(from, to) >= extent * Warp::one;
  }

  // Calls `body(i, pixel, position)`, for the pixel at or before the position plus `lead`.
  template <class Body>
  void for_each(int64_t y, int64_t x, int64_t count, int64_t lead, Body body) const {
    const Warp warp = warp_;  // which the stores then cannot change
    const vision::Source input = input_;
    const auto visit = [&](int64_t i, Warp::Position at) {
      body(i,
           input.data + ((at.y + lead) >> Warp::fraction_bits) * input.stride +
               ((at.x + lead) >> Warp::fraction_bits) * channels,
           at);
    };
    // Two loops, so that the affine one is compiled without the division.
    if (warp.shift >= 0) {
      for (int64_t i = 0; i < count; ++i) visit(i, warp.affine_position(y, x + i));
    } else {
      for (int64_t i = 0; i < count; ++i) visit(i, warp.position(y, x + i));
    }
  }

  void copy(int64_t y, int64_t x, int64_t count, uint8_t* out) const {
    for_each(y, x, count, Warp::one / 2, [=](int64_t i, const uint8_t* pixel, Warp::Position) {
      std::memcpy(out + i * channels, pixel, channels);
    });
  }

  void blend(int64_t y, int64_t x, int64_t count, uint8_t* out) {
    const int64_t stride = input_.stride;
    for_each(y, x, count, 0, [=, this](int64_t i, const uint8_t* pixel, Warp::Position at) {
      std::memcpy(samples_.corners[i].upper, pixel, 8);
      std::memcpy(samples_.corners[i].lower, pixel + stride, 8);
      const int64_t right = at.x & (Warp::one - 1);
      samples_.weights[i].left = static_cast<int16_t>(Warp::one - right);
      samples_.weights[i].right = static_cast<int16_t>(right);
      samples_.weights[i].down = static_cast<int32_t>(at.y & (Warp::one - 1));
    });
    std::array<uint8_t, Samples::capacity * channels + picture_slack> pixels;
    kernels_.sample(samples_, channels, pixels.data());
    std::memcpy(out, pixels.data(), count * channels);
  }

  const PictureKernels& kernels_;
  const Warp& warp_;
  vision::Source input_;
  Samples samples_{};
};

class WarpTask final : public Task {
 public:
  WarpTask(const Machine& machine, const Operation& operation)
      : kernels_(*machine.kernels.pictures), warp_(warp_of(operation)) {
    const Extents shape = operation.out[0].shape.extents();
    rows_ = share_out(machine, shape[0], 4 * shape[0] * shape[1]);
  }

  void run(const Call& call) const override {
    const vision::Source input = vision::source_of(call.in[0]);
    const vision::Target output = vision::target_of(call.out[0]);
    constexpr std::array by_channels{&WarpTask::warp_rows<1>, &WarpTask::warp_rows<2>,
                                     &WarpTask::warp_rows<3>, &WarpTask::warp_rows<4>};
    call.threads.for_each(rows_.size(), [&](int64_t piece, int /*thread*/) {
      (this->*by_channels[input.channels - 1])(input, output, rows_[piece]);
    });
  }

 private:
  // In square tiles, whose inputs stay in the cache at any angle.
  template <int64_t channels>
  void warp_rows(const vision::Source& input, const vision::Target& output, Interval rows) const {
    constexpr int64_t side = Samples::capacity;
    Stretches<channels> stretches(kernels_, warp_, input);
    for (int64_t top = rows.begin; top < rows.end; top += side) {
      for (int64_t x = 0; x < output.width; x += side) {
        for (int64_t y = top; y < std::min(top + side, rows.end); ++y) {
          stretches.run(y, x, std::min(side, output.width - x), output.at(y, x));
        }
      }
    }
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
