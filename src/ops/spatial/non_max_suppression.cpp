#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "core/check.h"
#include "ops/checks.h"
#include "whimbrel/ops/regions.h"

namespace whimbrel {
namespace {

// In floats throughout, so that an overlap which equals the threshold rounds as the threshold did.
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

// Boxes that pass the bar, as a heap with the best on top and the first of equals before the
// others.
std::vector<std::pair<float, int64_t>> candidates_of(std::span<const float> scores,
                                                     std::optional<float> bar) {
  std::vector<std::pair<float, int64_t>> heap;
  for (int64_t box = 0; box < std::ssize(scores); ++box) {
    if (bar ? scores[box] > *bar : !std::isnan(scores[box])) heap.emplace_back(scores[box], -box);
  }
  std::ranges::make_heap(heap);
  return heap;
}

void check_shapes(const Shape& boxes, const Shape& scores) {
  const Dim any = Dim::unknown();
  require(may_equal(boxes, {any, any, 4}), "expected boxes of shape [batch,count,4], but found {}",
          boxes);
  require(!boxes.is_ranked() || may_equal(scores, {boxes[0], any, boxes[1]}),
          "the scores {} do not fit the boxes {}", scores, boxes);
}

}  // namespace

Type NonMaxSuppression::infer(const Inputs& in) {
  require(in[0].is_tensor() && in[1].is_tensor() && in[0].dtype == DType::f32 &&
              in[1].dtype == DType::f32,
          "expected boxes and scores of f32, but found {} and {}", in[0], in[1]);
  check_shapes(in[0].shape, in[1].shape);
  require_integer(in[2], "a number of boxes");
  for (size_t i = 2; i < in.size(); ++i) require_one_element(in[i], "a limit");
  return {DType::i64, {Dim::unknown(), 3}};
}

std::vector<Datum> NonMaxSuppression::compute(std::span<const Datum> in) const {
  const Tensor& boxes = in[0].tensor();
  const Tensor& scores = in[1].tensor();
  check_shapes(boxes.shape(), scores.shape());
  for (const Datum& limit : in.subspan(2)) require_one_element(Type::of(limit.tensor()), "a limit");
  const int64_t most = in[2].tensor().integer_at(0);
  const auto allowed = static_cast<float>(in[3].tensor().number_at(0));
  std::optional<float> bar;
  if (in.size() > 4) bar = static_cast<float>(in[4].tensor().number_at(0));

  const int64_t classes = scores.shape()[1];
  const int64_t count = scores.shape()[2];
  std::vector<int64_t> rows;
  for (int64_t list = 0; count > 0 && list < scores.shape().product(0, 2); ++list) {
    auto heap = candidates_of(scores.values<float>().subspan(list * count, count), bar);
    for (std::vector<Box> taken; !heap.empty() && std::ssize(taken) < most; heap.pop_back()) {
      std::ranges::pop_heap(heap);
      const int64_t index = -heap.back().second;
      const Box box(boxes.data<float>() + (list / classes * count + index) * 4, centred);
      if (std::ranges::any_of(taken,
                              [&](const Box& other) { return box.overlap(other) > allowed; }))
        continue;
      taken.push_back(box);
      rows.insert(rows.end(), {list / classes, list % classes, index});
    }
  }
  return {Tensor::of({std::ssize(rows) / 3, 3}, rows)};
}

}  // namespace whimbrel
