#pragma once

// Choosing among boxes that overlap.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory_resource>
#include <numeric>
#include <span>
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

/// The boxes that have been taken, laid out so that a box meets several of them at once.
class TakenBoxes {
 public:
  explicit TakenBoxes(std::pmr::memory_resource* memory) : groups_(memory) {}

  void add(const Box& box) {
    if (count_ % side == 0) groups_.emplace_back();
    Group& group = groups_.back();
    const size_t i = count_++ % side;
    for (size_t axis = 0; axis < 2; ++axis) {
      group.low[axis][i] = box.low[axis];
      group.high[axis][i] = box.high[axis];
    }
    group.area[i] = box.area();
  }

  /// Whether its intersection over union with any of them exceeds `allowed`.
  bool hide(const Box& box, float allowed) const {
    if (allowed < 0) return count_ > 0;
    const float area = box.area();
    return std::ranges::any_of(groups_, [&](const Group& group) {
      int hidden = 0;
#pragma GCC unroll 1
      for (size_t i = 0; i < side; ++i) {
        const auto shared_along = [&](size_t axis) {
          const float high = group.high[axis][i];
          const float low = group.low[axis][i];
          return (high < box.high[axis] ? high : box.high[axis]) -
                 (box.low[axis] < low ? low : box.low[axis]);
        };
        const float height = shared_along(0);
        const float width = shared_along(1);
        const float shared = height * width;
        const float overlap = shared / (area + group.area[i] - shared);
        hidden |= int{height > 0} & int{width > 0} & int{overlap > allowed};
      }
      return hidden != 0;
    });
  }

 private:
  static constexpr size_t side = 16;
  using Numbers = std::array<float, side>;
  // Places that are not yet used hold points, which overlap nothing.
  struct Group {
    std::array<Numbers, 2> low{};
    std::array<Numbers, 2> high{};
    Numbers area{};
  };

  std::pmr::vector<Group> groups_;
  size_t count_ = 0;
};

/// Hands out candidates from the best down. They are dealt into ranges of scores, and only the
/// ranges that are reached get sorted.
class BestFirst {
 public:
  BestFirst(std::span<const Candidate> candidates, std::pmr::memory_resource* memory)
      : sorted_(candidates.size(), memory), ends_(candidates.size() / 4 + 1, memory) {
    float low = std::numeric_limits<float>::infinity();
    float high = -low;
    for (const Candidate& candidate : candidates) {
      low = std::min(low, candidate.score);
      high = std::max(high, candidate.score);
    }
    const double scale = static_cast<double>(ends_.size() - 1) / (double{high} - low);
    const bool is_spread = scale > 0 && std::isfinite(scale);
    const auto range_of = [&](const Candidate& candidate) {
      return is_spread ? static_cast<int64_t>((double{high} - candidate.score) * scale) : 0;
    };
    for (const Candidate& candidate : candidates) ++ends_[range_of(candidate)];
    std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), int64_t{0});
    for (const Candidate& candidate : candidates) sorted_[ends_[range_of(candidate)]++] = candidate;
  }

  bool empty() const { return next_ == std::ssize(sorted_); }

  Candidate take() {
    while (next_ == ready_) {
      ready_ = ends_[ranges_sorted_++];
      std::sort(sorted_.begin() + next_, sorted_.begin() + ready_,
                [](const Candidate& a, const Candidate& b) { return b < a; });
    }
    return sorted_[next_++];
  }

 private:
  std::pmr::vector<Candidate> sorted_;
  std::pmr::vector<int64_t> ends_;  // of each range
  size_t ranges_sorted_ = 0;
  int64_t ready_ = 0;
  int64_t next_ = 0;
};

/// Takes up to `most` candidates from the best down, but for those that overlap one already taken
/// by more than `allowed`. No score may be NaN. `eta` is that of NonMaxSuppression.
template <class BoxAt>
std::vector<Candidate> suppress(std::span<const Candidate> candidates, int64_t most, float allowed,
                                BoxAt box_at, float eta = 1) {
  std::vector<Candidate> taken;
  taken.reserve(std::clamp<int64_t>(most, 0, std::ssize(candidates)));
  std::array<std::byte, 2048> usual_room;  // most classes have few candidates
  std::pmr::monotonic_buffer_resource memory(usual_room.data(), usual_room.size());
  TakenBoxes boxes(&memory);
  for (BestFirst queue(candidates, &memory); !queue.empty() && std::ssize(taken) < most;) {
    const Candidate best = queue.take();
    const Box box = box_at(best.box);
    if (boxes.hide(box, allowed)) continue;
    boxes.add(box);
    taken.push_back(best);
    if (allowed > 0.5F) allowed *= eta;
  }
  return taken;
}

}  // namespace whimbrel
