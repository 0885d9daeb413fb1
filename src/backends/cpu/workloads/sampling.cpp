// GridSample and RoiPool, whose outputs are weighted sums of pixels. A picture is made
// channels-last first, so that each tap serves all channels at once.

#include <algorithm>
#include <array>

#include "backends/cpu/workloads/tensor_workloads.h"
#include "core/strides.h"
#include "ops/spatial/box_side.h"
#include "ops/spatial/grid_taps.h"

namespace whimbrel::cpu {
namespace {

constexpr int64_t strip_points = 64;

// Gathers the taps of consecutive points, and writes their sums to the channels' planes.
class PointWriter {
 public:
  struct Room {
    Blend::Tap* taps;
    int64_t tap_capacity;
    float* sums;
  };

  PointWriter(const Kernels& kernels, const float* pixels, int64_t channels, Room room, float* out,
              int64_t plane)
      : kernels_(kernels),
        pixels_(pixels),
        channels_(channels),
        room_(room),
        out_(out),
        plane_(plane) {}

  /// Adds a point whose taps are all pairs from these two lists.
  template <class Taps>
  void add(const Taps& down, const Taps& across) {
    if (points_ == strip_points ||
        starts_[points_] + static_cast<int64_t>(down.count * across.count) + 1 >
            room_.tap_capacity) {
      flush();
    }
    Blend::Tap* const first = room_.taps + starts_[points_];
    Blend::Tap* next = first;
    for (size_t i = 0; i < down.count; ++i) {
      for (size_t j = 0; j < across.count; ++j) {
        *next++ = {down.offsets[i] + across.offsets[j],
                   static_cast<float>(down.weights[i] * across.weights[j])};
      }
    }
    // The kernel would take a lone tap for a copy.
    if (next == first + 1 && first->weight != 1) {
      first->weight /= 2;
      *next++ = *first;
    }
    starts_[++points_] = next - room_.taps;
  }

  void flush() {
    kernels_.blend({room_.taps, starts_.data(), channels_, 0}, pixels_, {0, points_}, room_.sums);
    kernels_.transpose(room_.sums, channels_, points_, channels_, out_, plane_);
    out_ += std::exchange(points_, 0);
  }

 private:
  const Kernels& kernels_;
  const float* pixels_;
  int64_t channels_;
  Room room_;
  float* out_;
  int64_t plane_;
  int64_t points_ = 0;
  std::array<int64_t, strip_points + 1> starts_{};
};

class SamplingTask : public Task {
 protected:
  SamplingTask(const Machine& machine, const Operation& operation, int64_t most_taps)
      : kernels_(machine.kernels),
        op_(operation.op),
        shape_(operation.in[0].shape.extents()),
        channels_(shape_[1]),
        // For a few points, it is quicker to read the data where they lie.
        is_sparse_(shape_.product() == 0 ||
                   64 * operation.out[0].shape.extents().product() < shape_.product()),
        tap_capacity_(most_taps + 16 * strip_points),
        room_floats_(round_up(4 * tap_capacity_ + strip_points * channels_, max_lanes)),
        pixels_start_(machine.threads * room_floats_),
        pixels_(share_out(machine, shape_.product(2), shape_.product() / 4, max_lanes)) {
    static_assert(sizeof(Blend::Tap) == 4 * sizeof(float));
    if (!is_sparse_) scratch_bytes = float_bytes(pixels_start_ + shape_.product());
  }

  void turn_pictures(const Call& call) const {
    const int64_t plane = shape_.product(2);
    call.threads.for_each(shape_[0] * pixels_.size(), [&](int64_t piece, int /*thread*/) {
      const int64_t start = piece / pixels_.size() * plane * channels_;
      const auto [first, last] = pixels_[piece % pixels_.size()];
      kernels_.transpose(call.in[0].data<float>() + start + first, plane, channels_, last - first,
                         scratch_floats(call) + pixels_start_ + start + first * channels_,
                         channels_);
    });
  }

  PointWriter writer(const Call& call, int thread, int64_t picture, int64_t first_output) const {
    float* room = scratch_floats(call) + thread * room_floats_;
    return {kernels_,
            scratch_floats(call) + pixels_start_ + picture * shape_.product(1),
            channels_,
            {reinterpret_cast<Blend::Tap*>(room), tap_capacity_, room + 4 * tap_capacity_},
            call.out[0].data<float>() + first_output,
            call.out[0].shape().product(2)};
  }

  const Kernels& kernels_;
  const Op& op_;
  Extents shape_;
  int64_t channels_;
  bool is_sparse_;

 private:
  int64_t tap_capacity_;
  int64_t room_floats_;  // of each thread
  int64_t pixels_start_;
  Partition pixels_;
};

class GridSampleTask final : public SamplingTask {
 public:
  GridSampleTask(const Machine& machine, const Operation& operation)
      : SamplingTask(machine, operation, 16), count_(operation.out[0].shape.extents().product(2)) {
    points_ = share_out(machine, count_, count_ * (60 + channels_), strip_points);
  }

  void run(const Call& call) const override {
    if (is_sparse_) return op_.evaluate(call.in, call.out);
    turn_pictures(call);
    const GridSample op = *op_.as<GridSample>();
    const int64_t y = op.grid == Grid::indices ? 0 : 1;
    call.threads.for_each(shape_[0] * points_.size(), [&](int64_t piece, int thread) {
      const int64_t picture = piece / points_.size();
      const auto [first, last] = points_[piece % points_.size()];
      const float* grid = call.in[1].data<float>() + 2 * picture * count_;
      PointWriter out = writer(call, thread, picture, picture * channels_ * count_ + first);
      for (int64_t i = first; i < last; ++i) {
        out.add(taps_of(op, grid[2 * i + y], shape_[2], shape_[3] * channels_),
                taps_of(op, grid[2 * i + 1 - y], shape_[3], channels_));
      }
      out.flush();
    });
  }

 private:
  int64_t count_;  // of one picture's points
  Partition points_;
};

// The taps of all of a bin's samples along one axis, with each element listed once.
struct BinTaps {
  static constexpr int64_t most_samples = 16;

  BinTaps(const BoxSide& side, int64_t bin, int64_t stride) {
    for (int64_t sample = 0; sample < side.samples(); ++sample) {
      for (const auto [index, weight] : side.taps(bin, sample)) {
        const size_t place =
            std::find(offsets.begin(), offsets.begin() + count, index * stride) - offsets.begin();
        if (place == count) weights[count++] = 0;
        offsets[place] = index * stride;
        weights[place] += weight / static_cast<double>(side.samples());
      }
    }
  }

  std::array<int64_t, 2 * most_samples> offsets;
  std::array<double, 2 * most_samples> weights;
  size_t count = 0;
};

class RoiMeanTask final : public SamplingTask {
 public:
  RoiMeanTask(const Machine& machine, const Operation& operation)
      : SamplingTask(machine, operation, 4 * BinTaps::most_samples * BinTaps::most_samples),
        pool_(*operation.op.as<RoiPool>()),
        boxes_(share_out(machine, operation.out[0].shape[0].value(),
                         2 * operation.out[0].shape.extents().product())) {}

  void run(const Call& call) const override {
    // This also refuses bad boxes, which threads cannot do.
    int64_t samples = 0;
    for (int64_t box = 0; box < call.in[2].size(); ++box) {
      const PooledBox place(pool_, call.in, box);
      samples = std::max({samples, place.x.samples(), place.y.samples()});
    }
    if (is_sparse_ || samples > BinTaps::most_samples) return op_.evaluate(call.in, call.out);
    turn_pictures(call);
    call.threads.for_each(boxes_.size(), [&](int64_t piece, int thread) {
      for (auto [box, end] = boxes_[piece]; box < end; ++box) {
        const PooledBox place(pool_, call.in, box);
        PointWriter out = writer(call, thread, place.picture, box * call.out[0].shape().product(1));
        for (int64_t row = 0; row < pool_.height; ++row) {
          const BinTaps down(place.y, row, shape_[3] * channels_);
          for (int64_t column = 0; column < pool_.width; ++column)
            out.add(down, BinTaps(place.x, column, channels_));
        }
        out.flush();
      }
    });
  }

 private:
  RoiPool pool_;
  Partition boxes_;
};

}  // namespace

std::unique_ptr<Workload> sampling_workload(Machine& machine, const Operation& operation) {
  const auto* pool = operation.op.as<RoiPool>();
  if (pool != nullptr ? pool->binning != Binning::sampled_mean : !operation.op.is<GridSample>())
    return nullptr;
  const Type& data = operation.in[0];
  if (data.dtype != DType::f32 || !data.shape.is_ranked() || data.rank() != 4) return nullptr;
  if (pool != nullptr) return plain_workload<RoiMeanTask>(machine, "sampling");
  if (operation.in[1].dtype != DType::f32) return nullptr;
  return plain_workload<GridSampleTask>(machine, "sampling");
}

}  // namespace whimbrel::cpu
