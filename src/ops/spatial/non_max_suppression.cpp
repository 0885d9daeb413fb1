#include <cmath>
#include <optional>

#include "core/check.h"
#include "ops/checks.h"
#include "ops/spatial/suppression.h"
#include "whimbrel/ops/regions.h"

namespace whimbrel {
namespace {

// `room` has a place for each score.
template <class Passes>
std::span<const Candidate> candidates_of(const float* scores, std::span<Candidate> room,
                                         Passes passes) {
  size_t kept = 0;
  // Each is written, and kept if it passes. A branch on that would be guessed wrong.
  for (int64_t box = 0; box < std::ssize(room); ++box) {
    const float score = scores[box];
    room[kept] = {score, box};
    kept += passes(score) ? 1 : 0;
  }
  return room.first(kept);
}

void check_shapes(const Shape& boxes, const Shape& scores) {
  const Dim any = Dim::unknown();
  require(may_equal(boxes, {any, any, 4}), "expected boxes of shape [batch,count,4], but found {}",
          boxes);
  require(!boxes.is_ranked() || may_equal(scores, {boxes[0], any, boxes[1]}),
          "the scores {} do not fit the boxes {}", scores, boxes);
}

}  // namespace

Type NonMaxSuppression::infer(const Inputs& in) const {
  require(eta > 0 && eta <= 1, "eta must be above 0 and at most 1, but is {}", eta);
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
  rows.reserve(3 * std::min<int64_t>(scores.size(), 256));
  std::vector<Candidate> room(std::min(count, scores.size()));
  for (int64_t list = 0; count > 0 && list < scores.shape().product(0, 2); ++list) {
    const int64_t picture = list / classes;
    const int64_t label = list % classes;
    const float* corners = boxes.data<float>() + picture * count * 4;
    const auto box_at = [&](int64_t index) { return Box(corners + index * 4, centred); };
    const float* own = scores.data<float>() + list * count;
    const std::span candidates =
        bar ? candidates_of(own, room, [low = *bar](float score) { return score > low; })
            : candidates_of(own, room, [](float score) { return !std::isnan(score); });
    for (const auto& [score, index] :
         suppress(candidates, most, allowed, box_at, static_cast<float>(eta))) {
      for (const int64_t number : {picture, label, index}) rows.push_back(number);
    }
  }
  return {Tensor::of({std::ssize(rows) / 3, 3}, rows)};
}

}  // namespace whimbrel
