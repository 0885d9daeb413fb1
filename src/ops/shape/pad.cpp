#include <algorithm>
#include <array>
#include <cstring>

#include "core/strides.h"
#include "ops/checks.h"
#include "ops/shape/sources.h"

namespace whimbrel {
namespace {

// Cropping comes first, so that padding repeats only what is kept.
Dim kept_extent(const Dim& extent, const Dim& before, const Dim& after) {
  return extent + min(before, 0) + min(after, 0);
}

int64_t modulo(int64_t a, int64_t b) { return (a % b + b) % b; }

class Padder {
 public:
  Padder(PadMode mode, InTensors in, const Extents& shape)
      : mode_(mode), element_(static_cast<int64_t>(size_of(in[0].dtype()))) {
    if (in.size() > 2 && in[2]) std::ranges::copy(in[2].bytes(), filler_.begin());
    const Extents& input = in[0].shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t before = in[1].integer_at(static_cast<int64_t>(axis));
      const int64_t after = in[1].integer_at(static_cast<int64_t>(axis + shape.size()));
      axes_[axis] = {.extent = shape[axis],
                     .added = std::max<int64_t>(before, 0),
                     .cropped = std::max<int64_t>(-before, 0),
                     .kept = kept_extent(input[axis], before, after).value(),
                     .from_bytes = input.product(axis + 1) * element_,
                     .to_bytes = shape.product(axis + 1) * element_};
      if (before != 0 || after != 0) last_padded_ = axis;
    }
  }

  void copy(const std::byte* from, std::byte* to, size_t axis = 0) const {
    const Axis& along = axes_[axis];
    for (int64_t i = 0, count = 1; i < along.extent; i += count) {
      const int64_t source = source_of(mode_, i - along.added, along.kept);
      count = axis == last_padded_ && i == along.added ? std::max<int64_t>(along.kept, 1) : 1;
      std::byte* target = to + i * along.to_bytes;
      if (source < 0) {
        fill(target, along.to_bytes);
        continue;
      }
      const std::byte* block = from + (along.cropped + source) * along.from_bytes;
      if (axis == last_padded_) {
        std::memcpy(target, block, count * along.to_bytes);
      } else {
        copy(block, target, axis + 1);
      }
    }
  }

 private:
  struct Axis {
    int64_t extent, added, cropped, kept, from_bytes, to_bytes;
  };

  // Each copy doubles what is filled.
  void fill(std::byte* to, int64_t bytes) const {
    std::memcpy(to, filler_.data(), element_);
    for (int64_t done = element_; done < bytes; done *= 2) {
      std::memcpy(to + done, to, std::min(done, bytes - done));
    }
  }

  PadMode mode_;
  int64_t element_;
  std::array<std::byte, sizeof(int64_t)> filler_{};
  std::array<Axis, max_rank> axes_{};
  size_t last_padded_ = 0;
};

}  // namespace

int64_t source_of(PadMode mode, int64_t index, int64_t kept) {
  if (index >= 0 && index < kept) return index;
  if (mode == PadMode::constant) return -1;
  if (mode == PadMode::wrap) return modulo(index, kept);
  if (mode == PadMode::edge || kept == 1) return std::clamp<int64_t>(index, 0, kept - 1);
  const bool repeats_edge = mode == PadMode::symmetric;
  const int64_t period = repeats_edge ? 2 * kept : 2 * kept - 2;
  const int64_t phase = modulo(index, period);
  return phase < kept ? phase : period - phase - (repeats_edge ? 1 : 0);
}

Type Pad::infer(const Inputs& in) const {
  const size_t rank = in[0].rank();
  const std::vector<Dim> amounts = integer_list(in.descriptor(1), 2 * rank, "amounts");
  for (const Dim& amount : amounts) {
    const int64_t value = amount.is_constant() ? amount.value() : 0;
    require(value > -beyond_any_extent && value < beyond_any_extent,
            "an amount of {} is more than any tensor holds", amount);
  }
  if (in.has(2)) {
    require(in[2].dtype == in[0].dtype, "expected a filler of type {}, but found {}", in[0].dtype,
            in[2]);
    require_one_element(in[2], "a filler");
  }

  Shape shape = in[0].shape;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Dim kept = kept_extent(shape[axis], amounts[axis], amounts[rank + axis]);
    shape[axis] = shape[axis] + amounts[axis] + amounts[rank + axis];
    require(mode == PadMode::constant || !is_negative(kept - 1) || may_equal(shape[axis], 0),
            "axis {} keeps no elements to pad with", axis);
  }
  return in[0].with_shape(shape);
}

void Pad::evaluate(InTensors in, OutTensors out) const {
  if (in[0].rank() == 0) {
    std::ranges::copy(in[0].bytes(), out[0].bytes().begin());
  } else {
    Padder(mode, in, out[0].shape()).copy(in[0].bytes().data(), out[0].bytes().data());
  }
}

}  // namespace whimbrel
