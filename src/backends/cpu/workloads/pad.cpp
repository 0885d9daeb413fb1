// Pad copies what it keeps, and then adds the borders from the last axis to the first. Each border
// spans those that were added before it, and so takes their corners with it.

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "backends/cpu/workloads/box_copy.h"
#include "backends/cpu/workloads/workloads.h"
#include "backends/reference/reference.h"
#include "core/strides.h"
#include "ops/shape/sources.h"

namespace whimbrel::cpu {
namespace {

class PadTask final : public Task {
 public:
  PadTask(const Machine& machine, const Operation& operation)
      : machine_(machine), mode_(operation.op.as<Pad>()->mode), dtype_(operation.in[0].dtype) {
    const Extents in = operation.in[0].shape.extents();
    const Extents out = operation.out[0].shape.extents();
    const Tensor& amounts = operation.in.descriptor(1).constant;
    Extents kept = in;
    Extents added = in;
    Strided from{strides_of(in)};
    Strided to{strides_of(out)};
    for (int64_t axis = 0; axis < std::ssize(in); ++axis) {
      const int64_t before = amounts.integer_at(axis);
      const int64_t after = amounts.integer_at(axis + std::ssize(in));
      kept[axis] += std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
      added[axis] = std::max<int64_t>(before, 0);
      from.first += (added[axis] - before) * from.strides[axis];
      to.first += added[axis] * to.strides[axis];
    }
    if (std::ranges::any_of(kept, [](int64_t extent) { return extent <= 0; })) {
      borders_.emplace_back(machine, dtype_, out, Strided{Extents::filled(out.size(), 0)},
                            Strided{to.strides});
      return;
    }
    middle_.emplace(machine, dtype_, kept, from, to);
    for (size_t axis = in.size(); axis-- > 0;) {
      add_border(kept, to, axis, {-added[axis], 0});
      add_border(kept, to, axis, {kept[axis], out[axis] - added[axis]});
      to.first -= added[axis] * to.strides[axis];
      kept[axis] = out[axis];
    }
  }

  void run(const Call& call) const override {
    alignas(int64_t) static constexpr std::array<std::byte, sizeof(int64_t)> zero{};
    std::byte* output = call.out[0].bytes().data();
    if (middle_) middle_->run(call.in[0].bytes().data(), output, call.threads);
    const std::byte* filler =
        call.in.size() > 2 && call.in[2] ? call.in[2].bytes().data() : zero.data();
    for (const BoxCopy& border : borders_) {
      border.run(mode_ == PadMode::constant ? filler : output, output, call.threads);
    }
  }

 private:
  // Extends the box that is done, which lies at `done`, over these indices of one axis.
  void add_border(Extents box, const Strided& done, size_t axis, Interval indices) {
    const int64_t kept = box[axis];
    const int64_t stride = done.strides[axis];
    // Each box takes the indices over which the source moves in even steps.
    while (indices.begin < indices.end) {
      Strided from{Extents::filled(box.size(), 0)};
      box[axis] = indices.end - indices.begin;
      if (mode_ != PadMode::constant) {
        const auto source = [&](int64_t i) { return source_of(mode_, indices.begin + i, kept); };
        const int64_t step = box[axis] > 1 ? source(1) - source(0) : 0;
        int64_t count = 1;
        while (count < box[axis] && source(count) == source(0) + count * step) ++count;
        box[axis] = count;
        from = {done.strides, done.first + source(0) * stride};
        from.strides[axis] *= step;
      }
      borders_.emplace_back(machine_, dtype_, box, from,
                            Strided{done.strides, done.first + indices.begin * stride});
      indices.begin += box[axis];
    }
  }

  const Machine& machine_;
  PadMode mode_;
  DType dtype_;
  std::optional<BoxCopy> middle_;
  std::vector<BoxCopy> borders_;
};

// A border that repeats the middle many times over would be as many boxes.
bool has_few_boxes(const Operation& operation) {
  if (operation.op.as<Pad>()->mode == PadMode::constant) return true;
  const Tensor& amounts = operation.in.descriptor(1).constant;
  const Extents shape = operation.in[0].shape.extents();
  for (int64_t i = 0; i < amounts.size(); ++i) {
    const int64_t amount = amounts.integer_at(i);
    if (amount < 0 || amount > 4 * shape[i % shape.size()]) return false;
  }
  return true;
}

class PadWorkload final : public Workload {
 public:
  explicit PadWorkload(const Machine& machine) : machine_(machine) {}

  std::string kernel() const override { return "pad"; }
  std::unique_ptr<Task> plan(const Operation& operation) const override {
    if (!has_few_boxes(operation)) return reference_workload()->plan(operation);
    return std::make_unique<PadTask>(machine_, operation);
  }

 private:
  const Machine& machine_;
};

}  // namespace

std::unique_ptr<Workload> pad_workload(Machine& machine, const Operation& operation) {
  return operation.op.is<Pad>() ? std::make_unique<PadWorkload>(machine) : nullptr;
}

}  // namespace whimbrel::cpu
