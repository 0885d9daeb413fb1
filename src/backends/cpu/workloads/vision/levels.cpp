// MapLevels. A table of floats that lie on a line is computed, which is faster than looking it up.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>

#include "backends/cpu/workloads/vision/workloads.h"
#include "passes/vision/map_levels.h"

namespace whimbrel::cpu {
namespace {

constexpr int64_t levels = MapLevels::levels;

std::optional<Levelling> as_lines(const Tensor& table, int64_t channels) {
  if (table.dtype() != DType::f32 || channels > vision::max_channels) return std::nullopt;
  Levelling lines{channels, {}, {}};
  for (int64_t c = 0; c < channels; ++c) {
    const float* row = table.data<float>() + c % table.shape()[0] * levels;
    const double first = row[0];
    const double last = row[levels - 1];
    const double slope = (last - first) / (levels - 1);
    // No more than the roundings that made the table.
    const double tolerance = 3e-7 * std::max(std::abs(first), std::abs(last));
    for (int64_t level = 0; level < levels; ++level) {
      if (!(std::abs(first + slope * level - row[level]) <= tolerance)) return std::nullopt;
    }
    lines.scales[c] = static_cast<float>(slope);
    lines.biases[c] = row[0];
  }
  return lines;
}

bool is_identity(const Tensor& table) {
  if (size_of(table.dtype()) != 1) return false;
  for (int64_t i = 0; i < table.size(); ++i) {
    if (table.bytes()[i] != static_cast<std::byte>(i)) return false;
  }
  return true;
}

// Steps are in elements.
template <size_t bytes>
void look_up(const uint8_t* in, int64_t in_step, int64_t count, const std::byte* table,
             std::byte* out, int64_t out_step) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(out + i * out_step * bytes, table + in[i * in_step] * bytes, bytes);
  }
}

class LevelsTask final : public Task {
 public:
  LevelsTask(const Machine& machine, const Operation& operation, Tensor table)
      : kernels_(*machine.kernels.pictures), table_(std::move(table)) {
    const Extents shape = operation.in[0].shape.extents();
    planar_ = operation.op.as<MapLevels>()->planar;
    // Channels that are treated alike and stay in their places need not be told apart.
    inputs_ = !planar_ && table_.shape()[0] == 1 ? 1 : shape[shape.size() - 1];
    outputs_ = std::max(inputs_, table_.shape()[0]);
    planar_ = planar_ && outputs_ > 1;
    pictures_ = planar_ ? shape.product(0, shape.size() - 3) : 1;
    count_ = shape.product() / std::max<int64_t>(pictures_ * inputs_, 1);
    if (inputs_ == outputs_) lines_ = as_lines(table_, inputs_);
    is_view = !planar_ && inputs_ == outputs_ && is_identity(table_);
    const int64_t operations = shape.product() / (lines_ ? 4 : 1);
    parts_ = share_out(machine, count_, operations / std::max<int64_t>(pictures_, 1), 64);
  }

  void run(const Call& call) const override {
    const auto* in = call.in[0].data<uint8_t>();
    std::byte* out = call.out[0].bytes().data();
    call.threads.for_each(pictures_ * parts_.size(), [&](int64_t piece, int /*thread*/) {
      const int64_t start = piece / parts_.size() * count_;
      const auto [begin, end] = parts_[piece % parts_.size()];
      const int64_t first = start * outputs_ + begin * (planar_ ? 1 : outputs_);
      map(in + (start + begin) * inputs_, end - begin, out + first * size_of(table_.dtype()));
    });
  }

 private:
  void map(const uint8_t* in, int64_t count, std::byte* out) const {
    if (lines_) {
      auto* floats = reinterpret_cast<float*>(out);
      return planar_ ? kernels_.level_planes(*lines_, in, count, floats, count_)
                     : kernels_.level_pixels(*lines_, in, count, floats);
    }
    const size_t bytes = size_of(table_.dtype());
    const auto look = bytes == 1 ? look_up<1> : look_up<4>;
    for (int64_t c = 0; c < outputs_; ++c) {
      look(in + c % inputs_, inputs_, count,
           &table_.bytes()[c % table_.shape()[0] * levels * bytes],
           out + c * (planar_ ? count_ : 1) * bytes, planar_ ? 1 : outputs_);
    }
  }

  const PictureKernels& kernels_;
  Tensor table_;
  std::optional<Levelling> lines_;
  bool planar_;
  int64_t inputs_, outputs_;  // channels
  int64_t pictures_;
  int64_t count_;  // the pixels of each
  Partition parts_;
};

class LevelsWorkload final : public Workload {
 public:
  LevelsWorkload(const Machine& machine, Tensor table)
      : machine_(machine), table_(std::move(table)) {}

  std::string kernel() const override { return "levels"; }
  bool reads(size_t input) const override { return input == 0; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    return std::make_unique<LevelsTask>(machine_, operation, table_);
  }

 private:
  const Machine& machine_;
  Tensor table_;
};

}  // namespace

std::unique_ptr<Workload> levels_workload(Machine& machine, const Operation& operation) {
  if (!operation.op.is<MapLevels>()) return nullptr;
  return std::make_unique<LevelsWorkload>(machine, operation.in.descriptor(1).constant);
}

}  // namespace whimbrel::cpu
