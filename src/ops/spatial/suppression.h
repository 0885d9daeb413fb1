#pragma once

// Choosing among boxes that overlap.

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace whimbrel {

/// In floats throughout, so that an overlap which equals the threshold rounds as the threshold did.
struct Box {
  Box(const float* numbers, bool centred) {
    for (size_t axis = 0; axis < 2; ++axis) {
      const float a = numbers[axis];
      const float b = numbers[axis + 2];
      low[axis] = centred ? a - b / 2 : std::min(a, b);
      high[axis] = centred ? a + b / 2 : std::max(a, b);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  float overlap(const Box& other) const {
    float shared = 1;
    for (size_t axis = 0; axis < 2; ++axis) {
      shared *= std::max(
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    }
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  std::array<float, 2> low{};
  std::array<float, 2> high{};
};

struct Candidate {
  float score;
  int64_t box;

  /// The better one is the greater, and of equal scores the earlier.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

/// Takes up to `most` candidates from the best down, but for those that overlap one already taken
/// by more than `allowed`. No score may be NaN. `eta` is that of NonMaxSuppression.
template <class BoxAt>
std::vector<Candidate> suppress(std::vector<Candidate> heap, int64_t most, float allowed,
                                BoxAt box_at, float eta = 1) {
  std::vector<Candidate> taken;
  std::vector<Box> boxes;
  for (std::make_heap(heap.begin(), heap.end()); !heap.empty() && std::ssize(taken) < most;
       heap.pop_back()) {
    std::pop_heap(heap.begin(), heap.end());
    const Box box = box_at(heap.back().box);
    const auto hides = [&](const Box& better) { return box.overlap(better) > allowed; };
    if (std::ranges::any_of(boxes, hides)) continue;
    boxes.push_back(box);
    taken.push_back(heap.back());
    if (allowed > 0.5F) allowed *= eta;
  }
  return taken;
}

}  // namespace whimbrel
